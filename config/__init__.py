"""The rig file: its typed schema, its loader and one preset per rig."""
