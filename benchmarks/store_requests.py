"""The requests that W's job and one epoch's read make to an S3 server, counted by a proxy in front of SeaweedFS.

python benchmarks/store_requests.py clicks.csv
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

import beam_features as bf  # noqa: E402
from beam_features import files  # noqa: E402
from tests.proxy import proxy_to  # noqa: E402
from tests.servers import s3_server, variables_for  # noqa: E402

OUTPUT = "s3://bkt/features/w"


def kind_of(request):
    if "list-type" in request.query:
        return "LIST"
    return "COPY" if "x-amz-copy-source" in request.headers else request.method


def counted(proxy, action):
    proxy.requests.clear()
    action()
    return {"all": len(proxy.requests), **Counter(map(kind_of, proxy.requests))}


def main(source):
    command = [Path(sys.executable).with_name("beam-features"), "run", HERE / "clicks.yaml"]
    command += ["--input", source, "--output", OUTPUT]
    weed = HERE.parent / ".tools/seaweedfs/bin/weed"
    with tempfile.TemporaryDirectory() as folder, s3_server(weed, Path(folder)) as server, proxy_to(server) as proxy:
        os.environ.update(variables_for("s3", proxy.endpoint))
        counts = {"save": counted(proxy, lambda: subprocess.run(command, check=True))}
        counts["overwrite"] = counted(proxy, lambda: subprocess.run([*command, "--overwrite"], check=True))
        counts["open"] = counted(proxy, lambda: bf.Dataset.open(OUTPUT))
        dataset = bf.Dataset.open(OUTPUT)
        counts["one epoch"] = counted(proxy, lambda: sum(map(len, dataset.batch(4096))))
        shuffled = dataset.shuffle_blocks(seed=1)
        counts["one epoch of shuffled blocks"] = counted(proxy, lambda: sum(map(len, shuffled.batch(4096))))
        shards = files.match(f"{OUTPUT}/part-*")
    print(json.dumps({"shards": len(shards), "MB": sum(shard.size for shard in shards) // 10**6, **counts}))


if __name__ == "__main__":
    main(sys.argv[1])
