#include "cmd/sbx-broker/scrub.h"

#include <string.h>
#include <sys/param.h>

#include "cmd/sbx-broker/base64.h"

/* The filter is tested on SAMPLE_BYTES of the input, once in each stride of up to MAX_STRIDE. */
enum { SAMPLE_BYTES = sizeof(uint32_t), MAX_STRIDE = 64 };

/*
 * Only this many bytes of a secret are compared to decide what to hold back.  If all were, a
 * workload that can make a server echo its guesses could find a key byte by byte, by seeing which
 * guesses are held.
 */
enum { HOLD_COMPARES_BYTES = 4 };

/* The base64 of a shorter key would be found by chance. */
enum { MIN_ENCODED_KEY = 8 };

static uint32_t hash_sample(const char *bytes)
{
	uint32_t sample;

	memcpy(&sample, bytes, sizeof sample);
	return (uint32_t)(sample * UINT64_C(2654435761)) >> (32 - SCRUB_FILTER_BITS);
}

static struct http_text copy_text(struct scrubber *s, struct http_text text)
{
	return (struct http_text){ arena_copy_text(&s->arena, text.data, text.size), text.size };
}

void scrub_add(struct scrubber *s, struct http_text secret, struct http_text replacement)
{
	struct scrub_pattern pattern = { copy_text(s, secret), copy_text(s, replacement) };

	*LIST_PUSH(&s->arena, &s->patterns) = pattern;
	s->shortest = s->shortest ? MIN(s->shortest, secret.size) : secret.size;
	s->longest = MAX(s->longest, secret.size);
	for (size_t at = 0; at < MAX_STRIDE && at + SAMPLE_BYTES <= secret.size; at++) {
		uint32_t hash = hash_sample(secret.data + at);

		s->filter[hash / 8] |= (uint8_t)(1 << hash % 8);
	}
}

void scrub_add_key(struct scrubber *s, struct http_text key, struct http_text replacement)
{
	scrub_add(s, key, replacement);
	/* Base64 encodes groups of three bytes, so a key has three forms, by its offset in one. */
	for (size_t offset = 0; offset < 3 && key.size >= MIN_ENCODED_KEY; offset++) {
		AUTO_BUFFER struct buffer shifted = { 0 }, encoded = { 0 };

		buffer_add(&shifted, (struct http_text){ "..", offset });
		buffer_add(&shifted, key);
		base64_encode(buffer_text(&shifted), &encoded);

		/* Keep the characters whose six bits all come from the key. */
		size_t first = howmany(8 * offset, 6), end = 8 * shifted.size / 6;
		buffer_take(&encoded, first);
		scrub_add(s, buffer_take(&encoded, end - first), replacement);
	}
}

/* Returns the longest pattern whose secret is at `at` in `text`, or NULL. */
static const struct scrub_pattern *pattern_at(const struct scrubber *s, struct http_text text,
					      size_t at)
{
	const struct scrub_pattern *found = NULL;

	LIST_EACH(pattern, s->patterns) {
		struct http_text secret = pattern->secret;

		if (secret.size <= text.size - at && text.data[at] == *secret.data &&
		    memcmp(text.data + at, secret.data, secret.size) == 0 &&
		    (!found || secret.size > found->secret.size))
			found = pattern;
	}
	return found;
}

/*
 * Returns the first pattern in `text`, or NULL, and stores its offset.  A secret that starts within
 * a stride covers the sample at the stride's last byte, so most of the text is never read.
 */
static const struct scrub_pattern *find(const struct scrubber *s, struct http_text text, size_t *at)
{
	bool filtered = s->shortest >= SAMPLE_BYTES;
	size_t stride = filtered ? MIN(MAX_STRIDE, s->shortest - SAMPLE_BYTES + 1) : 1;

	for (size_t start = 0; s->shortest && start + s->shortest <= text.size; start += stride) {
		uint32_t hash = filtered ? hash_sample(text.data + start + stride - 1) : 0;

		if (filtered && !(s->filter[hash / 8] & 1 << hash % 8))
			continue;
		for (*at = start; *at < start + stride; ++*at) {
			const struct scrub_pattern *pattern = pattern_at(s, text, *at);

			if (pattern)
				return pattern;
		}
	}
	return NULL;
}

/* Appends `text` up to the end of its last secret to `out`, scrubbed, and returns the rest. */
static struct http_text replace_all(const struct scrubber *s, struct http_text text,
				    struct buffer *out)
{
	size_t at = 0;

	for (const struct scrub_pattern *pattern; (pattern = find(s, text, &at));) {
		buffer_add(out, http_text_take(&text, at));
		buffer_add(out, pattern->replacement);
		http_text_take(&text, pattern->secret.size);
	}
	return text;
}

void scrub_text(const struct scrubber *s, struct http_text text, struct buffer *out)
{
	buffer_add(out, replace_all(s, text, out));
}

/* Returns how many bytes at the end of `text` may start a secret.  No secret has a line break. */
static size_t size_to_hold(const struct scrubber *s, struct http_text text)
{
	size_t hold = 0;

	for (size_t size = 1; size < s->longest && size <= text.size; size++) {
		const char *tail = text.data + text.size - size;

		if (!http_is_value_char((unsigned char)*tail))
			break;
		LIST_EACH(pattern, s->patterns)
			if (size < pattern->secret.size &&
			    memcmp(tail, pattern->secret.data, MIN(size, HOLD_COMPARES_BYTES)) == 0)
				hold = size;
	}
	return hold;
}

struct http_text scrub_stream(struct scrubber *s, struct http_text piece, bool last)
{
	AUTO_BUFFER struct buffer joined = s->held;
	bool copied = joined.size;

	s->held = (struct buffer){ 0 };
	buffer_free(&s->output);
	if (copied) {
		buffer_add(&joined, piece);
		piece = buffer_text(&joined);
	}

	struct http_text rest = replace_all(s, piece, &s->output);
	struct http_text clean =
		http_text_take(&rest, rest.size - (last ? 0 : size_to_hold(s, rest)));
	if (rest.size)
		buffer_add(&s->held, rest);
	if (!copied && clean.data == piece.data)
		return clean;
	buffer_add(&s->output, clean);
	return buffer_text(&s->output);
}

void scrub_free(struct scrubber *s)
{
	arena_free(&s->arena);
	buffer_free(&s->held);
	buffer_free(&s->output);
	*s = (struct scrubber){ 0 };
}
