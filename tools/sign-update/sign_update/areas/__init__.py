"""The areas of flash that provisioning writes. docs/stored-formats.md gives their bytes."""
