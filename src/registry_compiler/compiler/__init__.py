"""check, plan, build and publish: the steps that bring files, git, keys and the clock to the pure layers."""
