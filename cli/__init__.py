"""Commands, settings, wiring and what a person sees."""
