/*
 * A cache file holds a header, the compiled code and the whole key.  The key's hash only picks the
 * file: a filter is used when its key matches byte for byte, so a crafted hash collision gains
 * nothing.
 */
#include "seccomp/cache.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "seccomp/calls.h"

enum { FORMAT = 2, SLOTS = 64, MAX_ENTRY_BYTES = 1 << 20 };

struct header {
	uint64_t checksum; /* of the code */
	uint64_t length;   /* in instructions */
};

/* FNV-1a */
static uint64_t hash(const void *data, size_t size)
{
	uint64_t sum = 0xcbf29ce484222325;

	for (const unsigned char *at = data; size--; at++)
		sum = (sum ^ *at) * 0x100000001b3;
	return sum;
}

static bool read_entry(struct arena *arena, int dir_fd, const char *slot, const char *key,
		       struct filter *out)
{
	struct file_text entry = { 0 };
	struct header header;

	if (file_read(arena, dir_fd, slot, MAX_ENTRY_BYTES, &entry, &(struct error){ 0 }) < 0 ||
	    entry.size < sizeof header)
		return false;
	memcpy(&header, entry.data, sizeof header);

	const char *code = entry.data + sizeof header;
	size_t code_size = header.length * sizeof(struct sock_filter);
	if (header.length > BPF_MAXINSNS || entry.size != sizeof header + code_size + strlen(key) ||
	    strcmp(code + code_size, key) != 0 || hash(code, code_size) != header.checksum)
		return false;
	*out = (struct filter){ (const void *)code, (uint16_t)header.length, 0 };
	return true;
}

static void write_entry(struct arena *arena, int dir_fd, const char *slot, const char *key,
			const struct filter *filter)
{
	size_t code_size = filter->length * sizeof *filter->code;
	struct header header = { hash(filter->code, code_size), filter->length };
	size_t size = sizeof header + code_size + strlen(key);

	if (size > MAX_ENTRY_BYTES)
		return;
	char *entry = arena_alloc(arena, 1, size + 1);
	stpcpy(mempcpy(mempcpy(entry, &header, sizeof header), filter->code, code_size), key);
	file_replace(dir_fd, slot, 0600, entry, size, &(struct error){ 0 });
}

int filter_compile_cached(struct arena *arena, const char *dir, const struct oci_seccomp *seccomp,
			  bool native_only, struct filter *out, struct error *err)
{
	AUTO_FD int dir_fd = file_open_private_dir(dir, err);
	if (dir_fd < 0)
		return filter_compile(arena, seccomp, native_only, out, err);

	const char *key =
		arena_printf(arena, "%d " PACKAGE_VERSION " %d %s %d %s", FORMAT, CALL_NEWEST,
			     filter_library_version(arena), native_only,
			     schema_to_text(arena, &oci_seccomp_schema, seccomp, JSON_COMPACT));
	/* The high bits of an FNV hash are mixed better than the low ones. */
	const char *slot =
		arena_printf(arena, "filter-%02" PRIu64, (hash(key, strlen(key)) >> 32) % SLOTS);
	if (read_entry(arena, dir_fd, slot, key, out))
		return 0;

	TRY(filter_compile(arena, seccomp, native_only, out, err));
	write_entry(arena, dir_fd, slot, key, out);
	return 0;
}
