#include "cgroup/devices.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "cgroup/internal.h"

#define PROGRAM_NAME "sbx_devices"
#define HINT_FILE "device-filter"
#define PIN_PATH "/sys/fs/bpf/sbx-runtime-devices"

enum { RESULT, CONTEXT, TYPE, PENDING, MAJOR, MINOR }; /* registers */
enum { MINOR_BITS = 20, MAX_ATTACHED = 64 };

struct program {
	struct arena arena;
	LIST(struct bpf_insn) code;
};

static void emit(struct program *p, int code, int target, int source, int offset, int32_t value)
{
	*LIST_PUSH(&p->arena, &p->code) = (struct bpf_insn){
		(uint8_t)code, (uint8_t)target & 15, (uint8_t)source & 15, (int16_t)offset, value,
	};
}

static void emit_load(struct program *p, int target, size_t offset)
{
	emit(p, BPF_LDX | BPF_MEM | BPF_W, target, CONTEXT, (int)offset, 0);
}

static void emit_return(struct program *p, bool allow)
{
	emit(p, BPF_ALU64 | BPF_MOV | BPF_K, RESULT, 0, 0, allow);
	emit(p, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/*
 * Emits one rule.  Rules are emitted last to first, and PENDING holds the requested kinds of access
 * that no rule has allowed yet.  Every jump goes to the rule that is emitted next.
 */
static void emit_rule(struct program *p, const struct device_rule *rule)
{
	const int32_t tests[][2] = { { TYPE, rule->type },
				     { MAJOR, rule->major },
				     { MINOR, rule->minor } };
	size_t start = p->code.count;

	ARRAY_EACH(test, tests)
		if ((*test)[1] != DEVICE_ANY)
			emit(p, BPF_JMP | BPF_JNE | BPF_K, (*test)[0], 0, 0, (*test)[1]);

	if (rule->allow) {
		emit(p, BPF_ALU | BPF_AND | BPF_K, PENDING, 0, 0, ~rule->access);
		emit(p, BPF_JMP | BPF_JNE | BPF_K, PENDING, 0, 0, 0);
	} else {
		emit(p, BPF_ALU | BPF_MOV | BPF_X, RESULT, PENDING, 0, 0);
		emit(p, BPF_ALU | BPF_AND | BPF_K, RESULT, 0, 0, rule->access);
		emit(p, BPF_JMP | BPF_JEQ | BPF_K, RESULT, 0, 0, 0);
	}
	size_t end = p->code.count;
	emit_return(p, rule->allow);

	for (size_t i = start; i < end; i++)
		if (BPF_CLASS(p->code.items[i].code) == BPF_JMP)
			p->code.items[i].off = (int16_t)(p->code.count - i - 1);
}

/*
 * Returns whether emit_standard() can take a rule.  The major and minor number must fit together in
 * a positive 32-bit constant.
 */
static bool allows_char_device(const struct device_rule *rule)
{
	return rule->allow && rule->access == DEVICE_ALL_ACCESS && rule->type == DEVICE_CHAR &&
	       rule->major >= 0 && rule->major < 1 << (31 - MINOR_BITS) &&
	       rule->minor < 1 << MINOR_BITS;
}

/*
 * Emits the trailing rules that fully allow a character device, which every list has, as one
 * comparison each.  The kernel verifies that several times as fast as the general form.  Returns
 * how many rules remain.
 */
static size_t emit_standard(struct program *p, const device_rules *rules)
{
	size_t left = rules->count;

	emit(p, BPF_ALU | BPF_MOV | BPF_X, RESULT, MAJOR, 0, 0);
	emit(p, BPF_ALU | BPF_LSH | BPF_K, RESULT, 0, 0, MINOR_BITS);
	emit(p, BPF_ALU | BPF_OR | BPF_X, RESULT, MINOR, 0, 0);
	while (left && allows_char_device(&rules->items[left - 1]))
		left--;
	int count = (int)(rules->count - left);
	if (!count)
		return left;

	/*
	 * After the comparisons come one jump and the two instructions of "return true".  Another
	 * type of device skips all that, and a comparison that matches skips to the return.
	 */
	emit(p, BPF_JMP | BPF_JNE | BPF_K, TYPE, 0, count + 3, DEVICE_CHAR);
	for (const struct device_rule *rule = rules->items + left; count; rule++, count--) {
		if (rule->minor == DEVICE_ANY)
			emit(p, BPF_JMP | BPF_JEQ | BPF_K, MAJOR, 0, count, rule->major);
		else
			emit(p, BPF_JMP | BPF_JEQ | BPF_K, RESULT, 0, count,
			     rule->major << MINOR_BITS | rule->minor);
	}
	emit(p, BPF_JMP | BPF_JA, 0, 0, 2, 0);
	emit_return(p, true);
	return left;
}

static void compile(struct program *p, const device_rules *rules)
{
	/* access_type has the kinds of access in its high 16 bits, and the device's type below. */
	emit_load(p, TYPE, offsetof(struct bpf_cgroup_dev_ctx, access_type));
	emit(p, BPF_ALU | BPF_MOV | BPF_X, PENDING, TYPE, 0, 0);
	emit(p, BPF_ALU | BPF_AND | BPF_K, TYPE, 0, 0, 0xffff);
	emit(p, BPF_ALU | BPF_RSH | BPF_K, PENDING, 0, 0, 16);
	emit_load(p, MAJOR, offsetof(struct bpf_cgroup_dev_ctx, major));
	emit_load(p, MINOR, offsetof(struct bpf_cgroup_dev_ctx, minor));
	for (size_t i = emit_standard(p, rules); i-- > 0;)
		emit_rule(p, &rules->items[i]);
	emit_return(p, false);
}

static int load_program(const struct program *p)
{
	union bpf_attr attr = {
		.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE,
		.insn_cnt = (uint32_t)p->code.count,
		.insns = (uintptr_t)p->code.items,
		.license = (uintptr_t) "",
		.prog_name = PROGRAM_NAME,
	};

	/*
	 * Pass the size of only the fields above: an initialiser need not zero the rest of a union.
	 */
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, offsetof(union bpf_attr, prog_ifindex));
}

static int install_error(struct error *err)
{
	error_sys(err, "install the device filter");
	return error_add(err, "it needs root, and a kernel with CONFIG_CGROUP_BPF");
}

/* Opens a loaded program.  Like get_program_info(), returns -1 with errno set on failure. */
static int open_by_id(uint32_t id)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof attr);
	attr.prog_id = id;
	return (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &attr, sizeof attr);
}

static int get_program_info(int fd, struct bpf_prog_info *info)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof attr);
	attr.info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = sizeof *info;
	attr.info.info = (uintptr_t)info;
	return (int)syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof attr);
}

/* Compares the kernel's copy of a loaded program with `p`, so that a wrong hint is harmless. */
static bool is_same_program(int fd, struct program *p)
{
	uint32_t size = (uint32_t)(p->code.count * sizeof *p->code.items);
	void *code = arena_alloc(&p->arena, 1, size);
	struct bpf_prog_info info = { .xlated_prog_len = size,
				      .xlated_prog_insns = (uintptr_t)code };

	return get_program_info(fd, &info) == 0 && info.type == BPF_PROG_TYPE_CGROUP_DEVICE &&
	       text_equal(info.name, PROGRAM_NAME) && info.xlated_prog_len == size &&
	       memcmp(code, p->code.items, size) == 0;
}

/*
 * Keeps a program loaded in place of the one that was kept before, if the host has mounted bpffs.
 * The kernel frees any other along with the last cgroup that uses it, and a load takes 0.5 ms.
 */
static void pin(int program_fd)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof attr);
	attr.pathname = (uintptr_t)PIN_PATH;
	attr.bpf_fd = (uint32_t)program_fd;
	unlink(PIN_PATH);
	syscall(SYS_bpf, BPF_OBJ_PIN, &attr, sizeof attr);
}

/* Reuses the program whose id is in the hint file, or loads a new one and stores its id there. */
static int share_or_load(struct program *p, const char *hint_dir)
{
	AUTO_FD int dir_fd = file_open_private_dir(hint_dir, &(struct error){ 0 });
	AUTO_FD int hint_fd =
		openat(dir_fd, HINT_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	struct bpf_prog_info info = { 0 };
	uint32_t id;

	AUTO_FD int found_fd = read(hint_fd, &id, sizeof id) == sizeof id ? open_by_id(id) : -1;
	if (found_fd >= 0 && is_same_program(found_fd, p))
		return fd_take(&found_fd);

	int fd = load_program(p);
	if (fd >= 0 && get_program_info(fd, &info) == 0 && lseek(hint_fd, 0, SEEK_SET) == 0 &&
	    file_write_all(hint_fd, &info.id, sizeof info.id) == 0)
		pin(fd);
	return fd;
}

int devices_load(const device_rules *rules, const char *hint_dir, struct error *err)
{
	struct program p = { 0 };

	compile(&p, rules);
	int fd = hint_dir ? share_or_load(&p, hint_dir) : load_program(&p);
	if (fd < 0)
		fd = install_error(err);
	arena_free(&p.arena);
	return fd;
}

int devices_attach(int cgroup_fd, int program_fd, struct error *err)
{
	union bpf_attr attr = {
		.target_fd = (uint32_t)cgroup_fd,
		.attach_bpf_fd = (uint32_t)program_fd,
		.attach_type = BPF_CGROUP_DEVICE,
		.attach_flags = BPF_F_ALLOW_MULTI, /* the ancestors' programs apply too */
	};

	if (syscall(SYS_bpf, BPF_PROG_ATTACH, &attr, offsetof(union bpf_attr, replace_bpf_fd)) < 0)
		return install_error(err);
	return 0;
}

/* Detaches a program if the runtime loaded it.  Returns 0, or -1 with errno set. */
static int detach_if_own(int cgroup_fd, uint32_t id)
{
	struct bpf_prog_info info = { 0 };
	union bpf_attr attr;

	AUTO_FD int fd = open_by_id(id);
	if (fd < 0 || get_program_info(fd, &info) < 0)
		return -1;
	if (!text_equal(info.name, PROGRAM_NAME))
		return 0;

	memset(&attr, 0, sizeof attr);
	attr.target_fd = (uint32_t)cgroup_fd;
	attr.attach_bpf_fd = (uint32_t)fd;
	attr.attach_type = BPF_CGROUP_DEVICE;
	return (int)syscall(SYS_bpf, BPF_PROG_DETACH, &attr, sizeof attr);
}

int devices_detach(const char *path, struct error *err)
{
	uint32_t ids[MAX_ATTACHED];
	union bpf_attr attr;

	AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	memset(&attr, 0, sizeof attr);
	attr.query.target_fd = (uint32_t)fd;
	attr.query.attach_type = BPF_CGROUP_DEVICE;
	attr.query.prog_ids = (uintptr_t)ids;
	attr.query.prog_cnt = MAX_ATTACHED;

	int result = fd < 0 ? -1 : (int)syscall(SYS_bpf, BPF_PROG_QUERY, &attr, sizeof attr);
	for (uint32_t i = 0; result == 0 && i < attr.query.prog_cnt; i++)
		result = detach_if_own(fd, ids[i]);

	/* If the cgroup is gone or bpf() is unavailable to the caller, no filter was attached. */
	if (result == 0 || errno == ENOENT || errno == EPERM || errno == ENOSYS || errno == EINVAL)
		return 0;
	return error_sys(err, "remove the device filter from %s", path);
}
