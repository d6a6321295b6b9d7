/* Writes the parts of a bundle's filter that libseccomp cannot compile. */
#include <linux/audit.h>
#include <linux/seccomp.h>

#include "seccomp/internal.h"

enum { CONDITION_LENGTH = 8 };

static void emit(struct prologue *p, int code, uint32_t k, size_t if_true, size_t if_false)
{
	*LIST_PUSH(p->arena, &p->code) =
		(struct sock_filter){ (uint16_t)code, (uint8_t)if_true, (uint8_t)if_false, k };
}

/* Loads the call number, and for another architecture skips the `length` instructions after. */
static void emit_load_number(struct prologue *p, const struct abi *abi, size_t length)
{
	emit(p, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
	emit(p, BPF_JMP | BPF_JEQ | BPF_K, abi->audit_arch, 0, length + 1);
	emit(p, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
}

/* Emits CONDITION_LENGTH instructions that skip `skipped` more unless the condition holds. */
static void emit_condition(struct prologue *p, const struct oci_syscall_arg *arg, uint64_t mask,
			   size_t skipped)
{
	uint32_t op = arg->op;
	bool masked = op == OCI_CMP_MASKED_EQ;
	/* How far to jump for each outcome of the comparison: 0 if the condition then holds. */
	size_t below = op == OCI_CMP_NE || op == OCI_CMP_LT || op == OCI_CMP_LE ? 0 : skipped;
	size_t above = op == OCI_CMP_NE || op == OCI_CMP_GT || op == OCI_CMP_GE ? 0 : skipped;
	size_t equal = op == OCI_CMP_NE || op == OCI_CMP_LT || op == OCI_CMP_GT ? skipped : 0;

	mask &= masked ? arg->value : UINT64_MAX;
	uint64_t value = (masked ? arg->value_two : arg->value) & mask;
	/* Every supported ABI is little-endian. */
	uint32_t low = (uint32_t)offsetof(struct seccomp_data, args) + 8 * arg->index;

	/*
	 * Compare the high halves, and if they are equal the low halves.  The 5, 4 and 1 are the
	 * instructions that are left in this condition.
	 */
	emit(p, BPF_LD | BPF_W | BPF_ABS, low + 4, 0, 0);
	emit(p, BPF_ALU | BPF_AND | BPF_K, (uint32_t)(mask >> 32), 0, 0);
	emit(p, BPF_JMP | BPF_JGT | BPF_K, (uint32_t)(value >> 32), 5 + above, 0);
	emit(p, BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value >> 32), 0, 4 + below);
	emit(p, BPF_LD | BPF_W | BPF_ABS, low, 0, 0);
	emit(p, BPF_ALU | BPF_AND | BPF_K, (uint32_t)mask, 0, 0);
	emit(p, BPF_JMP | BPF_JGT | BPF_K, (uint32_t)value, 1 + above, 0);
	emit(p, BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)value, equal, below);
}

void prologue_add_rule(struct prologue *p, const struct abi *abi, uint32_t number,
		       const struct oci_syscall_arg *args, size_t count, uint32_t action)
{
	bool wide = abi->token & __AUDIT_ARCH_64BIT;
	size_t left = count * CONDITION_LENGTH + 1; /* the conditions, and the return */

	emit_load_number(p, abi, left + 1);
	emit(p, BPF_JMP | BPF_JEQ | BPF_K, number, 0, left);
	for (size_t i = 0; i < count; i++) {
		left -= CONDITION_LENGTH;
		emit_condition(p, &args[i], wide ? UINT64_MAX : UINT32_MAX, left);
	}
	emit(p, BPF_RET | BPF_K, action, 0, 0);
}

void prologue_add_enosys(struct prologue *p, const struct abi *abi, uint32_t first, uint32_t end)
{
	emit_load_number(p, abi, 3);
	emit(p, BPF_JMP | BPF_JGE | BPF_K, first, 0, 2);
	emit(p, BPF_JMP | BPF_JGE | BPF_K, end, 1, 0);
	emit(p, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS, 0, 0);
}
