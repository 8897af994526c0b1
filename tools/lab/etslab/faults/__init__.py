"""Single faults in the shipped bootloader, as it boots on forged input."""
