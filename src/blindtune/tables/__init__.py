"""Tables as people save them: reading, copying and writing."""
