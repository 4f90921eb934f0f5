# The drivers: programs that run a model in their own process.
