/* Property tests of the text that a sandbox reads: files of --env-file, and USER[:GROUP]. */
#include "base/file.h"
#include "sandbox/internal.h"
#include "unit.h"

enum { ROUNDS = 2000 };

static int parse_env(const char *text, string_list *env)
{
	struct file_text file = { .data = FORMAT("%s", text), .size = strlen(text) };

	return sandbox_parse_env_file(arena, &file, env, err);
}

static const char *joined(const string_list *list)
{
	return text_join(arena, list->items, list->count, "\n");
}

TEST(env_file_gives_the_same_variables_however_it_is_laid_out)
{
	for (int round = 0; round < ROUNDS; round++) {
		const char *text = ONE_OF("", "\xef\xbb\xbf"), *end = "";
		string_list wanted = { 0 }, env = { 0 };

		for (size_t n = 1 + random_below(5); n > 0; n--) {
			const char *value = ONE_OF("", "=", "=1", "= a b ", "==", "=\"q\"", "=a #b",
						   "=$A\\", "=\xc3\xa9");
			const char *variable = FORMAT("%s%s", ONE_OF("A", "b_2", "x.y"), value);

			*LIST_PUSH(arena, &wanted) = variable;
			text = FORMAT("%s%s%s%s%s%s", text, end,
				      ONE_OF("", "\n", " \t\r\n", "# A=1\n", " #\r\n"),
				      ONE_OF("", " ", "\t"), variable,
				      *value ? "" : ONE_OF("", " \t"));
			end = ONE_OF("\n", "\r\n");
		}
		MUST(parse_env(FORMAT("%s%s", text, ONE_OF("", end)), &env));
		assert_string_equal(joined(&env), joined(&wanted));
	}
}

TEST(env_file_names_a_bad_line_without_quoting_it)
{
	for (int round = 0; round < 100; round++) {
		size_t before = random_below(20);
		const char *text =
			FORMAT("%s%s\nB=2\n", repeat(ONE_OF("A=1\n", "\r\n", "#\n"), before),
			       ONE_OF("export A=secret", "A =secret", "=secret", "A secret",
				      "A=1\rB=secret"));

		assert_int_equal(parse_env(text, &(string_list){ 0 }), -EINVAL);
		CONTAINS(text, err->text, FORMAT("line %zu && !secret", before + 1));
	}
}

TEST(env_file_of_random_text_is_refused_or_has_only_usable_names)
{
	int accepted = 0;

	for (int round = 0; round < ROUNDS; round++) {
		const char *text = "";
		string_list env = { 0 };

		for (size_t n = random_below(12); n > 0; n--)
			text = FORMAT("%s%s", text,
				      ONE_OF("A", "b", "=", " ", "\t", "\n", "\r", "#", "\xff"));
		if (parse_env(text, &env) < 0)
			continue;
		accepted++;
		LIST_EACH(variable, env) {
			size_t length = strcspn(*variable, "=");

			CHECK(length && strcspn(*variable, " \t") >= length &&
				      !strpbrk(*variable, "\r\n") && strstr(text, *variable),
			      "\"%s\" from \"%s\"", *variable, text);
		}
	}
	assert_in_range(accepted, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

static uint32_t random_id(void)
{
	static const uint32_t ids[] = { 0, 1, 1000, 65534, 65535, 65536, 100000, UINT32_MAX - 1 };

	return PICK(ids);
}

/* Returns lines that must not match the user "app" or the group "team". */
static const char *other_lines(void)
{
	return ONE_OF("", "\n", "# app\n", "apple:x:7:7::/:\n", "ap:x:8:8::/:\n", "teams:x:9:ap\n");
}

TEST(user_is_found_by_name_or_number_and_only_within_the_range_of_ids)
{
	for (int round = 0; round < ROUNDS; round++) {
		uint32_t uid = random_id(), gid = random_id(), team = random_id();
		const char *passwd = FORMAT("%sapp:x:%u:%u::/home:/bin/sh\napp:x:5:5::/:%s",
					    other_lines(), uid, gid, ONE_OF("", "\n"));
		const char *groups = FORMAT("%steam:x:%u:%s%s", other_lines(), team,
					    ONE_OF("app", "a,app", "app,b"), ONE_OF("", "\n"));
		bool with_group = random_below(2);
		const char *text =
			FORMAT("%s%s", ONE_OF("app", FORMAT("%u", uid)),
			       with_group ? ONE_OF(":team", FORMAT(":%u", team)) : ONE_OF("", ":"));
		struct oci_user user;
		const char *name;

		int result = sandbox_find_user(arena, text, passwd, groups, &user, &name, err);
		if (uid > 65535 || gid > 65535 || (with_group && team > 65535)) {
			CHECK(result == -ERANGE, "%s in %s%s", text, passwd, groups);
			continue;
		}
		MUST(result);
		assert_string_equal(name, "app");
		assert_int_equal(user.uid, uid);
		assert_int_equal(user.gid, with_group ? team : gid);
		assert_int_equal(user.additional_gids.count, !with_group && team <= 65535);
		LIST_EACH(extra, user.additional_gids)
			assert_int_equal(*extra, team);
	}
}

TEST(user_that_is_not_listed_is_a_number_or_root_or_refused)
{
	static const char *const unknown[] = { "ghost", "-1", "1x", " 1", "0x10", "1:ghost" };
	struct oci_user user;
	const char *name;

	MUST(sandbox_find_user(arena, "12", "", "", &user, &name, err));
	assert_true(user.uid == 12 && user.gid == 0 && !name);
	MUST(sandbox_find_user(arena, "root:root", NULL, NULL, &user, &name, err));
	assert_true(user.uid == 0 && user.gid == 0);
	ARRAY_EACH(text, unknown)
		REFUSED(sandbox_find_user(arena, *text, "", "", &user, &name, err), ENOENT,
			"has no");
	REFUSED(sandbox_find_user(arena, "4294967296", "", "", &user, &name, err), ERANGE, "65535");
	REFUSED(sandbox_find_user(arena, ":1", "", "", &user, &name, err), EINVAL, "USER");
}
