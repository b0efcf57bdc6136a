from tests.s3_server import bucket_store, s3_server  # noqa: F401
