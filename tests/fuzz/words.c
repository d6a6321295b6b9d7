/* The small parsers: of what people type, and of the kernel's files.  The first byte picks one. */
#include <inttypes.h>

#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "cgroup/stats.h"
#include "cmd/sbx-runtime/command.h"
#include "fuzz.h"
#include "kernel/process.h"

static const char *kernel_text;

/* The linker sends other files' calls here, so that /proc and cgroups hold the input. */
/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */
__typeof__(file_read_small) __wrap_file_read_small;
__typeof__(file_read) __wrap_file_read;

ssize_t __wrap_file_read_small(int dir_fd, const char *path, char *buffer, size_t size)
{
	(void)dir_fd, (void)path;
	snprintf(buffer, size, "%s", kernel_text);
	return (ssize_t)strlen(buffer);
}

int __wrap_file_read(struct arena *into, int dir_fd, const char *path, size_t limit,
		     struct file_text *out, struct error *fault)
{
	(void)dir_fd, (void)path, (void)limit, (void)fault;
	*out = (struct file_text){ arena_printf(into, "%s", kernel_text), strlen(kernel_text) };
	return 0;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

static void read_kernel(const char *text)
{
	struct cgroup_dir dirs[] = { { "v2" }, { "v1", "memory,cpu,pids", true } };
	struct cgroup_layout layout;
	uint64_t ticks = 0;

	kernel_text = text;
	for (enum cgroup_stat figure = 0; figure <= CGROUP_PIDS_REFUSED; figure++)
		cgroup_stat(&(struct cgroup){ .dirs = { dirs, 1 + strlen(text) % 2 } }, figure);
	if (cgroup_layout_probe(arena, &layout, err) == 0)
		CHECK(strstr(text, layout.own) || text_equal(layout.own, "/"), "%s", layout.own);
	process_start_time(1, &ticks, err);

	/* A process chooses its own name. */
	kernel_text = FORMAT("1 (%.15s) S%s 77%s\n", text, repeat(" 0", 18), repeat(" 0", 30));
	CHECK(process_start_time(1, &ticks, err) == 0 && ticks == 77, "misread %s", kernel_text);
}

static void read_numbers(const char *text)
{
	uint64_t value = 0, again = 0;
	cpu_set_t set;

	if (number_parse(text, UINT64_MAX, &value, err) == 0)
		CHECK(text_equal(text + strspn(text, "0"), value ? FORMAT("%" PRIu64, value) : ""),
		      "%s gave %" PRIu64, text, value);
	if (number_parse_size(text, &value, err) == 0)
		CHECK(value <= INT64_MAX &&
			      !value == (strcspn(text, "123456789") >= strcspn(text, "eE")),
		      "%s gave %" PRIu64, text, value);
	if (number_parse_set(text, &set, err) == 0)
		CHECK(CPU_COUNT(&set), "%s gave an empty set", text);

	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++) {
		if (limit_parse(kind, text, &value, err) < 0)
			continue;
		CHECK(value || strcasestr(text, "none"), "%s switches a limit off", text);
		MUST(limit_parse(kind, limit_text(arena, kind, value), &again, err));
		CHECK(value == again, "%s is shown as %s", text, limit_text(arena, kind, value));
	}
}

static void read_text(const char *text)
{
	const char *clean = path_clean(arena, text), *printable = text_printable(arena, text);
	size_t size = strlen(text);

	CHECK(*clean == '/' && !path_has_dotdot(clean) && !strstr(clean, "//") &&
		      text_equal(path_clean(arena, clean), clean),
	      "%s is cleaned to %s", text, clean);
	CHECK(!strpbrk(printable, "\033\r\n") && !strstr(printable, "\xc2\x9b") &&
		      text_equal(text_printable(arena, printable), printable),
	      "%s is shown raw", text);

	const char *valid = text_valid(arena, text, &size);
	struct json_writer *out = json_begin(JSON_COMPACT);
	json_put_string(out, NULL, valid);
	CHECK(text_equal(fuzz_expect_json(json_finish(out, arena))->text, valid), "%s", valid);
}

static string_list lines_of(const char *text)
{
	string_list lines = { 0 };

	for (char *line, *rest = FORMAT("%s", text); (line = strsep(&rest, "\n"));)
		*LIST_PUSH(arena, &lines) = line;
	return lines;
}

static void read_mount_options(const char *text)
{
	string_list options = lines_of(text);
	struct plan_mount mount = { .kind = strlen(text) % 2 ? PLAN_BIND : PLAN_FILESYSTEM };

	*LIST_PUSH(arena, &options) = "rro";
	plan_mount_options(arena, &options, &mount);
	CHECK(mount.attrs.set & mount.tree_attrs.set & MOUNT_ATTR_RDONLY, "the last word lost");

	/*
	 * mount_setattr(2) takes one way of keeping atime, and only with the whole field cleared.
	 */
	const struct mount_attrs both[] = { mount.attrs, mount.tree_attrs };
	ARRAY_EACH(attrs, both) {
		uint64_t atime = attrs->set & MOUNT_ATTR__ATIME;

		CHECK(!(attrs->set & attrs->clear & ~MOUNT_ATTR__ATIME) && !(atime & (atime - 1)) &&
			      (!atime || (attrs->clear & MOUNT_ATTR__ATIME) == MOUNT_ATTR__ATIME),
		      "the kernel would refuse %s", text);
	}
}

static void read_command_line(const char *text)
{
	static const struct command *const commands[] = { &command_sandbox, &command_exec,
							  &command_update, &command_kill,
							  &command_run };
	const struct command *command = commands[strlen(text) % COUNT_OF(commands)];
	string_list argv = lines_of(FORMAT("name\n%s", text)), operands = { 0 };

	int result = options_parse(arena, command, (char **)argv.items,
				   arena_alloc(arena, 1, command->options_size), &operands, err);
	CHECK(result >= 0 || *err->text, "refused in silence");
	CHECK(result || (operands.count >= (size_t)command->min_operands &&
			 operands.count <= (size_t)command->max_operands),
	      "%zu operands", operands.count);
}

static void read_network_rule(const char *text)
{
	struct egress_rule rule;

	if (rule_parse(arena, text, strlen(text) % 2, &rule, err) == 0) {
		CHECK(rule.ports[0].first && (rule.tcp || rule.udp), "it matches nothing");
		CHECK(!rule.name || rule_name_is_valid(rule.name + (rule.kind == RULE_WILDCARD)),
		      "the name %s", rule.name);
		CHECK(rule.kind != RULE_PREFIX || prefix_contains(&rule.prefix, &rule.prefix.first),
		      "an empty prefix");
	}
	egress_check(&(struct egress){ .proxy = text }, err);
	egress_check(&(struct egress){ .mirrors.apt = text }, err);
}

void fuzz_one(const char *data, size_t size)
{
	static void (*const readers[])(const char *text) = {
		read_kernel,        read_numbers,      read_text,
		read_mount_options, read_command_line, read_network_rule,
	};

	if (size)
		readers[(unsigned char)data[0] % COUNT_OF(readers)](
			arena_copy_text(arena, data + 1, size - 1));
}
