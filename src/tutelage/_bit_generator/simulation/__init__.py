"""Online learning from a finite sequence."""
