"""An S3-compatible server on this machine, for the tests that need an object store."""

import logging
import os
import uuid
from dataclasses import dataclass
from urllib.parse import urlencode

import pyarrow.fs
import pytest

# SciPy reads this once, when any test first imports it.
os.environ["SCIPY_ARRAY_API"] = "1"


@dataclass(frozen=True)
class S3:
    """An empty bucket, and the ways to reach it."""

    endpoint: str
    bucket: str
    access_key: str = "testing"
    secret_key: str = "testing"
    region: str = "us-east-1"

    @property
    def filesystem(self):
        return pyarrow.fs.S3FileSystem(
            endpoint_override=self.endpoint,
            access_key=self.access_key,
            secret_key=self.secret_key,
            region=self.region,
        )

    def client(self):
        import boto3

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            region_name=self.region,
        )

    def uri(self, key):
        scheme, address = self.endpoint.split("://")
        query = urlencode({"scheme": scheme, "endpoint_override": address, "region": self.region})
        return f"s3://{self.access_key}:{self.secret_key}@{self.bucket}/{key}?{query}"


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        server.stop()


@pytest.fixture
def s3(s3_endpoint):
    store = S3(s3_endpoint, f"bucket-{uuid.uuid4().hex[:12]}")
    store.client().create_bucket(Bucket=store.bucket)
    return store
