/* Why cuInit failed. */
#include "rewrite/cuda/init.h"

#include <string.h>

#include "base/alarm.h"
#include "base/env.h"
#include "base/lines.h"
#include "base/mapping.h"
#include "base/sys.h"

#define ERROR_INVALID_VALUE 1
#define ERROR_STUB_LIBRARY 34
#define ERROR_NO_DEVICE 100
#define ERROR_INVALID_DEVICE 101
#define ERROR_SYSTEM_NOT_READY 802
#define ERROR_DRIVER_MISMATCH 803
#define ERROR_COMPAT_NOT_SUPPORTED 804

#define VISIBLE "CUDA_VISIBLE_DEVICES"

struct scene {
	struct mapping library; /* the kernel gives its path with no links in it */
	char library_version[32];
	char kernel_version[32];
	bool has_gpu_node;
	bool can_open_gpu;
	char node[64]; /* that is to blame, or empty */
	enum cause node_fault;
};

static void copy_version(char *to, size_t size, const char *from)
{
	struct text version = text_on(to, size);
	size_t length = strspn(from, "0123456789.");

	if (memchr(from, '.', length))
		text_add_bytes(&version, from, length);
}

/* The first line is like "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar". */
static void read_kernel_version(struct scene *scene)
{
	char line[256];

	read_start("/proc/driver/nvidia/version", line, sizeof(line));
	for (const char *at = line; *at && *at != '\n' && !scene->kernel_version[0]; at++)
		if (*at == ' ')
			copy_version(scene->kernel_version, sizeof(scene->kernel_version), at + 1);
	if (!scene->kernel_version[0] &&
	    read_value("/sys/module/nvidia/version", line, sizeof(line)) > 0)
		copy_version(scene->kernel_version, sizeof(scene->kernel_version), line);
}

/* Without opening it, which would wake the GPU. The device cgroup has its say all the same. */
static enum cause fault_of(const char *node)
{
	long result = SYS(faccessat, AT_FDCWD, node, R_OK | W_OK);

	return !result ? CAUSE_NONE : result == -ENOENT ? CAUSE_GPU_NO_NODES : CAUSE_GPU_FORBIDDEN;
}

static void blame(struct scene *scene, const char *node, enum cause fault)
{
	if (fault && !scene->node_fault) {
		copy_string(scene->node, sizeof(scene->node), node);
		scene->node_fault = fault;
	}
}

static bool try_gpu_node(const char *name, void *context)
{
	struct scene *scene = context;
	const char *rest = after_prefix(name, "nvidia");
	char buffer[32];
	struct text node = TEXT_ON(buffer);
	uint64_t number;

	if (rest && parse_decimal(rest, &number)) {
		text_addf(&node, "/dev/%s", name);
		scene->has_gpu_node = true;
		scene->can_open_gpu = !fault_of(node.data);
	}
	return !scene->can_open_gpu;
}

static void survey_nodes(struct scene *scene)
{
	static const char *const shared[] = { "/dev/nvidiactl", "/dev/nvidia-uvm" };

	for_each_entry("/dev", try_gpu_node, scene);
	for (size_t i = 0; i < COUNT_OF(shared); i++)
		blame(scene, shared[i], fault_of(shared[i]));
	if (!scene->can_open_gpu)
		blame(scene, "/dev/nvidiaN",
		      scene->has_gpu_node ? CAUSE_GPU_FORBIDDEN : CAUSE_GPU_NO_NODES);
}

/* Slurm has set NoDevFiles for a job that asked for no GPU. */
static bool is_hidden_on_purpose(void)
{
	const char *visible = env_get(VISIBLE);

	if (!visible)
		return env_is_set(VISIBLE);
	return *visible == '-' || list_has_word("NoDevFiles,none,None", visible);
}

/* Images set NVIDIA_VISIBLE_DEVICES=all by themselves. */
static bool is_assigned(void)
{
	const char *by_runtime = env_get("NVIDIA_VISIBLE_DEVICES");

	return env_get(VISIBLE) || env_get("SLURM_JOB_GPUS") || env_get("SLURM_STEP_GPUS") ||
	       (by_runtime && !list_has_word("all,none,void", by_runtime));
}

static enum cause cause_of(const struct scene *scene, int result)
{
	bool is_compat = strstr(scene->library.path, "compat") != NULL;
	bool versions_differ = scene->library_version[0] && scene->kernel_version[0] &&
			       strcmp(scene->library_version, scene->kernel_version) != 0;

	if (result == ERROR_STUB_LIBRARY)
		return CAUSE_DRIVER_STUB;
	if (result == ERROR_DRIVER_MISMATCH || result == ERROR_COMPAT_NOT_SUPPORTED)
		return is_compat || result == ERROR_COMPAT_NOT_SUPPORTED ? CAUSE_DRIVER_COMPAT
									 : CAUSE_DRIVER_VERSION;
	if (result == ERROR_SYSTEM_NOT_READY)
		return CAUSE_GPU_NOT_READY;
	if (is_hidden_on_purpose())
		return CAUSE_GPU_HIDDEN;
	if (scene->node_fault == CAUSE_GPU_NO_NODES && !scene->kernel_version[0] &&
	    !scene->has_gpu_node)
		return CAUSE_GPU_NO_DRIVER;
	if (scene->node_fault)
		return scene->node_fault;
	/* A compat library is meant to differ. */
	if (versions_differ && !is_compat)
		return CAUSE_DRIVER_VERSION;
	return env_get(VISIBLE) && (result == ERROR_NO_DEVICE || result == ERROR_INVALID_DEVICE)
		       ? CAUSE_GPU_BAD_SETTING
		       : CAUSE_GPU_UNEXPLAINED;
}

static void note_evidence(const struct scene *scene, enum cause cause)
{
	char buffer[128];
	struct text setting = TEXT_ON(buffer);

	text_addf(&setting, VISIBLE "=%s", env_get(VISIBLE) ?: "");
	if (cause == CAUSE_GPU_HIDDEN || cause == CAUSE_GPU_BAD_SETTING)
		alarm_detail(cause, DETAIL_SETTING, setting.data);
	if (cause == scene->node_fault)
		alarm_detail(cause, DETAIL_FILE, scene->node);
	if (cause >= CAUSE_DRIVER_COMPAT)
		alarm_detail(cause, DETAIL_FILE, scene->library.path);
	alarm_detail(cause, DETAIL_KERNEL_VERSION, scene->kernel_version);
	/* One text cannot be two details. */
	if (strcmp(scene->library_version, scene->kernel_version) != 0)
		alarm_detail(cause, DETAIL_LIBRARY_VERSION, scene->library_version);
}

void note_failed_init(const struct cuda_call *call, int result)
{
	static _Atomic bool is_noted;
	struct scene scene = { 0 };

	if (result == ERROR_INVALID_VALUE || atomic_exchange(&is_noted, true))
		return;
	mapping_at((uintptr_t)call->real, &scene.library);
	copy_version(scene.library_version, sizeof(scene.library_version),
		     after_prefix(base_name(scene.library.path), "libcuda.so.") ?: "");
	read_kernel_version(&scene);
	survey_nodes(&scene);

	enum gpu_claim claim = is_hidden_on_purpose() ? GPU_DECLINED
			       : is_assigned()	      ? GPU_ASSIGNED
			       : scene.has_gpu_node   ? GPU_IN_VIEW
						      : GPU_NOT_CLAIMED;
	struct event event = { EVENT_CUDA_FAILED, .peak = { (uint64_t)result, claim },
			       cause_of(&scene, result) };

	note_evidence(&scene, event.cause);
	alarm_raise(&event, call->caller);
}
