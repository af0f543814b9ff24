"""The log's past, as Parquet files in a folder or a bucket. `docs/store.md` describes the format."""
