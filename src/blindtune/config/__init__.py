"""The four TOML files, parsed once into frozen objects."""
