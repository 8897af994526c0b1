ASSERT(ABSOLUTE(.) == 0, "etsboot: stage 0 must come first in the flash");
KEEP(*(.ets_stage0))
