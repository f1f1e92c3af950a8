"""The run file and its parts, parsed once into frozen objects."""
