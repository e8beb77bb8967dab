"""All dealings with the operating system: files, processes, threads and other programs.

files       input files: mapped, read whole, or left on disk until they are copied
mapping     mapped files that notice when they are overwritten
spool       large intermediate bytes, kept in temporary files
streams     reading pieces in blocks of one size, and comparing them
output      writing pieces as files and folders
spread      jobs of very different sizes, on all cores
publish     writing edited copies of inputs, or replacing the inputs
staging     giving outputs their names, all or none
signals     delaying a fatal signal until temporary files are gone
cache       the disk cache, and the fingerprint of offbin's own source
ledger      the cache's size, hits and misses, which all its users share
progress    telling how far a long job has come
collector   keeping the cycle collector out of the way of long calls
threads     work on all cores, in threads
isolate     work in forked processes, where a crash is only an error
resident    calls in a second Python, for drivers that may crash and do not survive a fork
toolchain   finding and running other programs
processes   running many programs side by side
job_server  how many may run: the job server of make or ninja, or a stated number
disassemblers  finding and running the vendors' disassemblers
"""
