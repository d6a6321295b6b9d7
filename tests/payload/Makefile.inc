# Programs that the tests run inside containers.
