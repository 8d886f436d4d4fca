/*
 * Hooks that must leave the stack as their caller made it: syscall() may be asked to clone, or to
 * return twice, and dlsym() searches from the object that it will return to. A C tail call would
 * do that only at some optimisation levels. So this saves the arguments, asks a router in C for a
 * target, restores them and jumps.
 */
#if defined(__x86_64__)

.macro TRAMPOLINE name, router
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
	endbr64
	.irp register, rax, rdi, rsi, rdx, rcx, r8, r9
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	call \router
	mov %rax, %r11
	.irp register, r9, r8, rcx, rdx, rsi, rdi, rax
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	jmp *%r11
	.cfi_endproc
	.size \name, . - \name
.endm

#else
#error "dunnage has not been ported to this architecture"
#endif

	.text
	TRAMPOLINE syscall, route_syscall
	TRAMPOLINE dlsym, route_dlsym
	TRAMPOLINE dlvsym, route_dlvsym

	.section .note.GNU-stack, "", @progbits
