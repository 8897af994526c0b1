"""Post-quantum signed and encrypted firmware updates for etsboot."""
