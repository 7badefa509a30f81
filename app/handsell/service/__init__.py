"""The use cases that both doors call: they join the store, the active model and the pipeline."""
