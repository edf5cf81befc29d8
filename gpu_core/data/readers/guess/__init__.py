"""What a file's first rows say about its format and layout. The readers then hold it to that.

Evidence ranks: an option, then what the file declares, then consistent structure, then words.
Where it is weak, a warning or an error names the option that settles it.
"""
