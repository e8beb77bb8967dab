// `offbin cc` includes this in every source. It leaves the section by which a link knows that the
// object had offbin's headers. The flag "e" keeps the section out of the program.
#if defined(__cplusplus) && defined(__ELF__) && !defined(__SYCL_DEVICE_ONLY__)
__asm__(".pushsection .offbin.headers, \"e\"\n.byte 1\n.popsection");
#endif
