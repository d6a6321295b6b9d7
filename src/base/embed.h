/* Builds a file's text into the program. */
#pragma once

/*
 * Defines `name` as a string with the file at `path`, which is searched for like a header.  The
 * compiler does not list the file as a dependency, so the Makefile must.
 */
#define EMBED(name, path)                                                          \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n" \
		".popsection");                                                    \
	extern const char name[] __attribute__((visibility("hidden")))
