"""A worker: live cameras, their pipelines and a batcher on one device, in one process."""
