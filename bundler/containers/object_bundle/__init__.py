"""Fat objects from before the device link, which have one section for each target.

read, edit   the images of those sections; removing and replacing them
sections     listing and rewriting the sections, in ELF and COFF
"""
