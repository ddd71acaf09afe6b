from hypothesis import settings

# The same examples on every run, and no deadlines.
settings.load_profile("ci")
