#include "pool/language.h"

#include "base/embed.h"
#include "base/text.h"
#include "kernel/libexec.h"

#define START "/.start"
#define NODE_PREFIX "node:"

EMBED(start_python, "pool/start.py");
EMBED(template_python, "pool/template.py");
EMBED(start_node, "pool/start.js");
EMBED(start_bash, "pool/start.sh");

const struct named_value language_names[] = {
	{ "python", LANGUAGE_PYTHON },
	{ "node", LANGUAGE_NODE },
	{ "bash", LANGUAGE_BASH },
	{ 0 },
};

/* Python is unbuffered so that what it printed before a kill is kept. */
static const struct {
	const char *script;
	struct plan_file start;
	const char *args[5], *variable;
} languages[] = {
	[LANGUAGE_PYTHON] = { "__main__.py",
			      { START "/sitecustomize.py", start_python },
			      { "python3", "-u", "__main__.py" } },
	[LANGUAGE_NODE] = { "__main__.js",
			    { START ".js", start_node },
			    { "node", "--require", START ".js", "__main__.js" } },
	[LANGUAGE_BASH] = { "__main__.sh",
			    { START ".sh", start_bash },
			    { "bash", "__main__.sh" },
			    "BASH_ENV=" START ".sh" },
};

static void add_preloads(struct arena *arena, enum language language, const char *list,
			 string_list *args)
{
	char *rest = arena_printf(arena, "%s", list);

	for (const char *name; (name = strsep(&rest, ", "));) {
		bool for_node = text_starts(name, NODE_PREFIX);

		if (*name && language == (for_node ? LANGUAGE_NODE : LANGUAGE_PYTHON))
			*LIST_PUSH(arena, args) = for_node ? name + strlen(NODE_PREFIX) : name;
	}
}

void language_prepare(struct arena *arena, enum language language, const string_list *preloads,
		      struct sandbox_options *sandbox)
{
	for (const char *const *arg = languages[language].args; *arg; arg++)
		*LIST_PUSH(arena, &sandbox->args) =
			sandbox->workdir && text_equal(*arg, languages[language].script) ?
				arena_printf(arena, SANDBOX_HOME "/%s", *arg) :
				*arg;

	string_list modules = { 0 };
	LIST_EACH(list, *preloads)
		add_preloads(arena, language, *list, &modules);
	if (modules.count)
		*LIST_PUSH(arena, &sandbox->env) =
			arena_printf(arena, "SBX_PRELOAD=%s",
				     text_join(arena, modules.items, modules.count, " "));
	if (languages[language].variable)
		*LIST_PUSH(arena, &sandbox->env) = languages[language].variable;
	if (language == LANGUAGE_PYTHON)
		sandbox->path_prefix = (struct pair){ "PYTHONPATH", START };
	*LIST_PUSH(arena, &sandbox->own_files) = languages[language].start;
}

void language_prepare_template(struct arena *arena, const string_list *preloads,
			       struct sandbox_options *sandbox)
{
	sandbox->env.capacity = 0; /* the list is the pool's */
	language_prepare(arena, LANGUAGE_PYTHON, preloads, sandbox);
	*LIST_PUSH(arena, &sandbox->env) = "SBX_TEMPLATE=" START "/template.py";
	*LIST_PUSH(arena, &sandbox->own_files) =
		(struct plan_file){ START "/template.py", template_python };
	*LIST_PUSH(arena, &sandbox->own_programs) =
		(struct pair){ libexec_path(arena, "sbx-fork.so"), START "/sbx-fork.so" };
}
