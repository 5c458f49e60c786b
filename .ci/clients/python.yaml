# The generated code is run, not read, so it needs no formatting.
post_hooks: []
