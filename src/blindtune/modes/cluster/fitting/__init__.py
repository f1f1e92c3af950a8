"""The steps from features to groups. They are plain, so a study and its reproduce.py run the same code."""
