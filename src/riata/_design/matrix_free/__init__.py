"""An X that is known only by its products, and what random products tell of any X."""
