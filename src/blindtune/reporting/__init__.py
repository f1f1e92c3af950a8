"""Result files and reports, all made from the study's record."""
