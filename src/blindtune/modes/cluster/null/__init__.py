"""The verdict, and the tables without groups that a study can be held against."""
