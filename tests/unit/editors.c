/* A file means the same however an editor, Windows or another program has saved it. */
#include <fcntl.h>

#include "base/file.h"
#include "fixture.h"
#include "pool/request.h"

static const char *text_of(const char *path)
{
	struct file_text text = { 0 };

	MUST(file_read(arena, AT_FDCWD, path, 1 << 20, &text, err));
	return text.data;
}

static const char *replace(const char *text, const char *old, const char *new)
{
	const char *at = strstr(text, old);

	return at ? FORMAT("%.*s%s%s", (int)(at - text), text, new,
			   replace(at + strlen(old), old, new)) :
		    text;
}

/* `meaning` gives what was understood, or NULL. */
static void check_forms(const char *text, const char *(*meaning)(const char *text))
{
	const char *clean = meaning(text);
	const char *const forms[] = {
		FORMAT("\xef\xbb\xbf%s", text),
		FORMAT("\r\n \n%s\r\n\t\r\n", text),
		replace(text, "\n", "\r\n"),
		replace(text, "\n", "\r"),
		replace(text, "\n", ""),
		replace(text, "\n  ", " \n\n\t"),
		replace(replace(text, "/", "\\/"), "\xc3\xa9", "\\u00E9"),
		replace(text, "1024", "1024.0"),
		replace(text, "1024", "1.024E+03"),
	};

	CHECK(clean, "%s", err->text);
	ARRAY_EACH(form, forms) {
		CHECK(strcmp(*form, text) != 0, "form %td changes nothing in %s", form - forms,
		      text);
		CHECK(text_equal(meaning(*form), clean), "form %td: %s: %s", form - forms,
		      err->text, *form);
	}
	CHECK(!meaning(replace(text, "/", "/\xe9")) && strstr(err->text, "save the file as UTF-8"),
	      "Windows-1252: %s", err->text);
	CHECK(!meaning(replace(text, "\"", "\xe2\x80\x9c")) && strstr(err->text, "straight double"),
	      "curly quotes: %s", err->text);
}

static const char *meaning_as(const struct schema *type, const char *text)
{
	void *object = arena_alloc(arena, 1, type->size);

	return decode(text, type, object) < 0 ? NULL : encode(type, object);
}

static const char *config_meaning(const char *text)
{
	return meaning_as(&oci_config_schema, text);
}

static const char *process_meaning(const char *text)
{
	return meaning_as(&oci_process_schema, text);
}

static const char *policy_meaning(const char *text)
{
	struct policy policy;

	if (policy_of(text, &policy) < 0)
		return NULL;
	const char *meaning = policy.default_profile;
	LIST_EACH(profile, policy.profiles)
		meaning = FORMAT("%s %s", meaning, encode(&profile_schema, profile));
	return meaning;
}

static const char *request_meaning(const char *text)
{
	struct request_bounds bounds = request_bounds_of(profile_of("strict"));
	struct request request;

	if (request_parse(arena, &bounds, text, strlen(text), &request, err) < 0)
		return NULL;
	return FORMAT("%s %s %ju", request.id->text, request.script.data,
		      (uintmax_t)request.memory);
}

TEST(editors_change_no_config)
{
	check_forms(text_of(EVERY_FIELD), config_meaning);
}

TEST(editors_change_no_process_file)
{
	check_forms(requote("{\n  'args': ['\xc3\xa9'], 'cwd': '/', 'user': {'uid': 1024}}\n"),
		    process_meaning);
	assert_null(process_meaning(requote("{'args':['a'],'cwd':'/','user':{'uid':null}}")));
	CONTAINS("a uid of null", err->text, "user.uid: expected a number, found null");
}

TEST(editors_change_no_policy)
{
	check_forms(text_of(SAMPLES "policy.json"), policy_meaning);
}

TEST(editors_change_no_request)
{
	check_forms(
		requote("{\n  'id': 1024, 'code_script': '/\xc3\xa9', 'memory_limit_mb': 1024}"),
		request_meaning);
}
