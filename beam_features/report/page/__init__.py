"""The HTML page. Python decides what it says, and its scripts only draw that."""
