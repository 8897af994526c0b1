from support.host import device, make_device  # noqa: F401
