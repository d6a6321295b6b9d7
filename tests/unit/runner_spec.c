/* The runner spec, which a runtime and a runner of different releases must agree on. */
#include "protocol/runner_spec.h"

#include "unit.h"

#define CONFIG                                                      \
	"'config': {'ociVersion': '1.0.2', 'root': {'path': '/'}, " \
	"'process': {'args': ['true'], 'cwd': '/', 'user': {'uid': 0, 'gid': 0}}}"

static int parse(const char *json, struct runner_spec *spec)
{
	char *text = requote(json);

	*spec = (struct runner_spec){ 0 };
	return runner_spec_parse(arena, (struct file_text){ text, strlen(text) }, spec, err);
}

TEST(runner_spec_without_a_version_is_version_1)
{
	struct runner_spec spec;

	MUST(parse("{" CONFIG "}", &spec));
	assert_int_equal(spec.version, 1);
}

TEST(runner_spec_of_a_higher_version_is_refused)
{
	struct runner_spec spec;

	MUST(parse(FORMAT("{'version': %d, " CONFIG "}", RUNNER_SPEC_VERSION), &spec));
	REFUSED(parse(FORMAT("{'version': %d, " CONFIG "}", RUNNER_SPEC_VERSION + 1), &spec),
		EINVAL, "version: too new for this container's runner");

	/* The version is reported even if an earlier key has a form that this build cannot read. */
	REFUSED(parse(FORMAT("{'config': [], 'version': %d}", RUNNER_SPEC_VERSION + 1), &spec),
		EINVAL, "create the container again");
}

TEST(runner_spec_keeps_the_keys_and_paths_that_old_runners_use)
{
	struct runner_spec spec;

	MUST(parse("{" CONFIG ", 'first_filter': [1], 'second_filter': [2], "
		   "'sealed_network': true, 'reaper': true}",
		   &spec));
	spec.profile.name = "strict";
	CONTAINS("the spec", schema_to_text(arena, &runner_spec_schema, &spec, JSON_COMPACT),
		 requote("'version':1 && 'config':{ && 'profile':{ && 'first_filter':[1] && "
			 "'second_filter':[2] && 'sealed_network':true && 'reaper':true"));
	assert_string_equal(JAIL_BACKEND, "/engine");
	assert_string_equal(JAIL_IMAGE, "/image");
}
