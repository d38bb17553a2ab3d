"""The job server through which Prism, Flink and Spark take a job."""

import json
import re
import signal
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

import grpc  # type: ignore[import-untyped]
from apache_beam.options.pipeline_options import PipelineOptions, PortableOptions
from apache_beam.portability.api import beam_job_api_pb2 as job_api
from apache_beam.runners.portability.portable_runner import PortableRunner

from beam_features.beam.arguments import Arguments
from beam_features.errors import BeamFeaturesError, UsageError, require

_SECONDS_TO_ANSWER = 5
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "embed")


@dataclass(frozen=True)
class JobServer:
    address: str
    """The address of the server that the user named, or else of the engine."""
    options: Mapping[str, job_api.PipelineOptionDescriptor] | None
    """Those that it describes, by name. None where Beam sends the job straight to Flink or Spark, as a jar."""
    worker_pool: str | None

    @classmethod
    def attach(cls, runner: PortableRunner, arguments: Arguments) -> "JobServer":
        """Connect to the server or start it. The runner will then submit to this one, and start no other."""
        given = arguments.values
        require(
            given.job_endpoint or type(runner) is not PortableRunner,
            "--runner=PortableRunner needs the job server's address, as --job_endpoint=HOST:PORT.",
        )
        options = PipelineOptions(arguments.for_sdk)
        address = given.job_endpoint or _master(runner, given)
        pool = _worker_pool(options.view_as(PortableOptions))
        if (given.flink_submit_uber_jar or given.spark_submit_uber_jar) and not given.job_endpoint:
            return cls(address, None, pool)

        # A user who sets Beam's own limit may be waiting for a server that is still starting.
        seconds = given.job_server_timeout if "job_server_timeout" in arguments.names else _SECONDS_TO_ANSWER
        if given.job_endpoint and given.job_endpoint != "embed":
            _require_answer("job server", given.job_endpoint, seconds)
        if given.artifact_endpoint:
            _require_answer("artifact server", given.artifact_endpoint, seconds)

        # A server that Beam starts takes over Ctrl-C and stops at once, which would leave the job running.
        on_interrupt = signal.getsignal(signal.SIGINT)
        service = runner.create_job_service(options).job_service
        if signal.getsignal(signal.SIGINT) is not on_interrupt:
            signal.signal(signal.SIGINT, on_interrupt)
        runner.create_job_service = lambda final: runner.create_job_service_handle(service, final)

        request = job_api.DescribePipelineOptionsRequest()
        described = service.DescribePipelineOptions(request, timeout=given.job_server_timeout).options
        server = cls(address, {option.name: option for option in described}, pool)
        if pool and server._engine_is_here(given):
            _require_answer("worker pool", pool, seconds)
        return server

    @property
    def is_flinks(self) -> bool:
        return "flink_master" in (self.options or {})

    def _engine_is_here(self, given: Namespace) -> bool:
        if not given.job_endpoint:
            return bool(re.fullmatch(r"\[auto]|\[local]|local(\[.+])?|localhost", self.address))
        # Flink's and Spark's servers, which alone describe options, may stand before a cluster elsewhere.
        return not self.options and urlsplit(f"//{self.address}").hostname in _THIS_MACHINE


def _master(runner: PortableRunner, given: Namespace) -> str:
    masters = {"FlinkRunner": given.flink_master, "SparkRunner": given.spark_rest_url or given.spark_master_url}
    return str(masters.get(type(runner).__name__, "localhost"))


def _worker_pool(options: PortableOptions) -> str | None:
    """Its address, from any of the three ways to give it."""
    if options.environment_type != "EXTERNAL":
        return None
    config: str | None = options.environment_config or options.lookup_environment_option("external_service_address")
    if not (config and config.lstrip().startswith("{")):
        return config
    try:
        url: str | None = json.loads(config).get("url")
    except ValueError:
        raise UsageError(f'--environment_config must be HOST:PORT or {{"url": "HOST:PORT"}}, not {config!r}.') from None
    return url


def _require_answer(server: str, address: str, seconds: int) -> None:
    with grpc.insecure_channel(address) as channel:
        ready = grpc.channel_ready_future(channel)
        try:
            ready.result(timeout=seconds)
        except grpc.FutureTimeoutError:
            ready.cancel()
            raise BeamFeaturesError(f"No {server} answers at {address}. Start it, or correct the address.") from None
