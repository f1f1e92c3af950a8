"""Tables as people save them: reading, choosing features, copying and writing."""
