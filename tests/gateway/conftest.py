from support.gateway_fixtures import anyio_backend, api, either_store, mode, site  # noqa: F401
