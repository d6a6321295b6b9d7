/* Tests of the JSON parser and writer, including input that yajl alone would mishandle. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "fixture.h"

static int parse_text(const char *text, struct json_document *doc)
{
	return document_of(requote(text), strlen(text), doc);
}

TEST(json_faults_name_their_place_and_cause)
{
	static const char *const rows[][2] = {
		{ "{'a':'x\\u0000y'}", "t.json:1:6: a: a string or key may not contain NUL" },
		{ "{'a\\u0000x':1}", "t.json:1:2: a string or key may not contain NUL" },
		{ "{'o':{'a':1,\n 'a':2}}", "t.json:2:6: o.a: duplicate key" },
		{ "{'a':1,'\\u0061':2}", "a: duplicate key" },
		{ "{'a':1,\n// why\n'b':2}", "t.json:2:1: JSON allows no comments" },
		{ "{'a':/* why */1}", "t.json:1:6: a: JSON allows no comments" },
		{ "# why\n{}", "t.json:1:1: JSON allows no comments" },
		{ "{'a':[1,2,]}", "a[2]: JSON allows no comma after the last item" },
		{ "{'a':[{},{'b':1,\r\n}]}", "t.json:2:1: a[1]: JSON allows no comma" },
		{ "{'a':1", "cut off" },
		{ "{'a':'b", "t.json:1:6: a: && cut off" },
		{ "tru", "cut off" },
		{ "{'a':1} 'x", "t.json:1:9: unexpected text after the end" },
		{ "{}{}", "t.json:1:3: unexpected text && !CR" },
		{ "{}\r{}", "CR alone" },
		{ "```json\n{}\n```", "t.json:1:1: a Markdown fence" },
		{ "", "t.json:1:1: the file is empty" },
		{ "\xef\xbb\xbf \r\n", "the file is empty" },
		{ "\xef\xbb\xbf{'a':?}", "t.json:1:6: a: " },
		{ "{'a':'\xff'}", "t.json:1:6: a: && save the file as UTF-8" },
		{ "{'a':01}", "t.json:1:7: " },
	};
	struct json_document doc;

	ARRAY_EACH(row, rows) {
		CHECK(parse_text((*row)[0], &doc) == -EINVAL, "%s was accepted", (*row)[0]);
		CONTAINS((*row)[0], err->text, (*row)[1]);
	}
	REFUSED(document_of("\xff\xfe{\0}\0", 6, &doc), EINVAL, "save it as UTF-8");
}

TEST(json_values_are_decoded_and_numbers_stay_text)
{
	static const char *const rows[][2] = {
		{ "\xef\xbb\xbf\r\n\r\n'bom'\r\n\r\n", "bom" },
		{ "'\\u002fetc\\/\\n'", "/etc/\n" },
		{ "'\\ud83d\\ude00'", "\xf0\x9f\x98\x80" },
		{ "18446744073709551616", "18446744073709551616" },
		{ "-1.5e3 ", "-1500" },
		{ "2.50", "2.5" },
		{ "1e-9", "1e-9" },
		{ "1e999", "1e999" },
		{ "1e-999", "1e-999" },
		{ "1.0000000000000002", "1.0000000000000002" },
		{ "9007199254740993.0", "9007199254740993.0" },
		{ "false", "false" },
	};
	struct json_document doc;

	ARRAY_EACH(row, rows) {
		MUST(parse_text((*row)[0], &doc));
		assert_string_equal(doc.root->text, (*row)[1]);
	}
}

TEST(json_refuses_what_is_not_unicode)
{
	static const char *const halves[] = { "\\udc2f", "\\ud800", "\\uD800x", "\\ud800\\u002f",
					      "\\\\ud83d\\ude00" };
	static const char *const bytes[] = { "\xc0\xaf",         "\xe0\x9f\xbf",     "\xed\xa0\x80",
					     "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80", "\xe9" };
	struct json_document doc;

	ARRAY_EACH(text, halves) {
		REFUSED(parse_text(FORMAT("'%s'", *text), &doc), EINVAL, "half of a surrogate");
		REFUSED(parse_text(FORMAT("{'%s':1}", *text), &doc), EINVAL, "half of a surrogate");
	}
	ARRAY_EACH(text, bytes)
		REFUSED(parse_text(FORMAT("['%s']", *text), &doc), EINVAL, "not valid UTF-8");
	MUST(parse_text("'\\\\ud800 \\uDBFF\\uDFFF \xc2\x80 \xed\x9f\xbf \xf4\x8f\xbf\xbf'", &doc));
}

TEST(json_depth_is_limited)
{
	struct json_document doc;

	MUST(parse_text(FORMAT("%s%s", repeat("[", 64), repeat("]", 64)), &doc));
	REFUSED(parse_text(FORMAT("%s%s", repeat("[", 65), repeat("]", 65)), &doc), EINVAL,
		"more than 64 levels");
	REFUSED(parse_text(repeat("[", 1000000), &doc), EINVAL, "t.json:1:65: ");
	REFUSED(parse_text(repeat(FORMAT("{'%s':", repeat("k", 300)), 65), &doc), EINVAL,
		"more than 64 levels");
}

TEST(json_values_are_limited)
{
	struct json_document doc;

	/* The array counts as a value too, so the error names the first element over the limit. */
	REFUSED(parse_text(FORMAT("[%s0]", repeat("null,", JSON_MAX_VALUES)), &doc), EINVAL,
		"[999999]: more than 1000000 values");
}

TEST(json_writer_leaves_no_control_character_raw)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	json_put_string(out, "\x7f",
			"\x1b\xc2\x80\xc2\x9f\xc2\xa0\\\xe2\x80\xa8\xe2\x80\xa9\xe2\x80\xa6");
	json_close_object(out);
	assert_string_equal(
		json_finish(out, arena),
		"{\"\\u007F\":\"\\u001B\\u0080\\u009F\xc2\xa0\\\\\\u2028\\u2029\xe2\x80\xa6\"}\n");
}

TEST(json_writer_escapes_and_keeps_64_bits)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	json_put_string(out, "\"\n", "\\\x1b");
	json_open_array(out, "n");
	json_put_unsigned(out, NULL, UINT64_MAX);
	json_put_signed(out, NULL, INT64_MIN);
	json_put_bool(out, NULL, true);
	json_close_array(out);
	json_close_object(out);
	assert_string_equal(json_finish(out, arena),
			    requote("{'\\'\\n':'\\\\\\u001B','n':[18446744073709551615,"
				    "-9223372036854775808,true]}\n"));
}

static void check_position(const char *text)
{
	char *end;
	size_t lines = 1;

	for (const char *at = text; *at; at++)
		lines += *at == '\n';
	CHECK(text_starts(err->text, "t.json:"), "no file in: %s", err->text);
	size_t line = strtoul(err->text + strlen("t.json:"), &end, 10);
	CHECK(line >= 1 && line <= lines && *end == ':' && strtoul(end + 1, &end, 10) >= 1 &&
		      text_starts(end, ": "),
	      "no position in: %s", err->text);
}

static const char *sample(void)
{
	struct file_text text = { 0 };

	MUST(file_read(arena, AT_FDCWD, EVERY_FIELD, JSON_MAX_BYTES, &text, err));
	return text.data;
}

TEST(json_cut_off_anywhere_is_refused)
{
	const char *text = sample();
	struct json_document doc;

	for (size_t size = 1; size + 1 < strlen(text); size += 1 + random_below(16)) {
		REFUSED(document_of(text, size, &doc), EINVAL, "cut off");
		check_position(text);
	}
}

static const char *mutate(const char *text)
{
	size_t length = strlen(text), at = random_below(length), gap = random_below(3);
	const char *insert =
		ONE_OF("", "0", "9", "-", ".", "e9", "'", "\\", "\\u0000", "\\ud800", "\\udc00",
		       ",", ":", "{", "}", "[", "]", "null", "\n", "\xc3", "\xc0\xaf", "/", "X");

	if (random_below(2)) { /* use a whole value, so that the text stays JSON more often */
		const char *colon = strstr(text + at, "\": ") ?: strstr(text, "\": ");
		at = (size_t)(colon - text) + 3;
		gap = 0;
		insert = FORMAT("%s,'was%zu':",
				ONE_OF("null", "''", "'/x'", "0", "-1", "1.5", "4294967296", "true",
				       "[]", "[null]", "['']", "[{}]", "{}", "{'':{}}"),
				at);
	}
	return FORMAT("%.*s%s%s", (int)at, text, requote(insert),
		      text + (at + gap < length ? at + gap : length));
}

TEST(json_mutated_is_refused_with_a_position_or_round_trips)
{
	enum { ROUNDS = 1500 };
	char original[8192];
	size_t accepted = 0;

	assert_true(memccpy(original, sample(), '\0', sizeof original));
	for (int round = 0; round < ROUNDS; round++, arena_free(arena)) {
		const char *text = random_below(4) ? mutate(original) : mutate(mutate(original));
		struct oci_config config;

		if (decode(text, &oci_config_schema, &config) < 0) {
			check_position(text);
			continue;
		}
		accepted++;
		const char *written = encode(&oci_config_schema, &config);
		MUST(decode(written, &oci_config_schema, &config));
		assert_string_equal(encode(&oci_config_schema, &config), written);
	}
	assert_in_range(accepted, ROUNDS / 10, ROUNDS * 9 / 10);
}
