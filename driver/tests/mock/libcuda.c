// A mock of NVIDIA's driver, for machines with no GPU. It copies and fills, but runs no kernel.
//
// Device memory faults when the host touches it. A stream's work is done when someone asks about it,
// as far as the test allows. A call that NVIDIA's driver would refuse aborts.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { OUT_OF_MEMORY = 2, NO_DEVICE = 100, NOT_READY = 600 };
enum { PINNED = 1, DEVICE, MANAGED };
enum { MEMORY = 512 << 20, MOST_BLOCKS = 256, QUEUE = 1024, MOST_STREAMS = 64 };

typedef struct { char *start, *bytes; size_t size; int kind, gpu; } Block;
// How often it has been recorded, and how many of those recordings a stream has passed.
typedef struct { size_t recorded, passed; double milliseconds; } Event;
typedef struct { enum { LAUNCH, COPY, SET, RECORD, WAIT } kind; char *to, *from; size_t size; Event *event; } Step;
typedef struct { Step steps[QUEUE]; size_t first, end; int gpu; } Stream;
typedef struct { size_t x, y; unsigned type; char *host, *device, *array; size_t pitch; } End;
typedef struct { End from, to; size_t width, height; } Copy2D;
typedef struct { _Atomic long graph_nodes; } Module;
typedef struct { Module *function; unsigned grid[3], block[3]; } Node;
typedef struct { Node nodes[QUEUE]; long count; Stream *last_stream; } Graph;

// What tests read and write.
struct {
  long allowed_launches, fault, others_memory;
  long launches, groups, fences, waits, graph_launches, queries, frees, frees_while_busy, peer_grants, contexts;
  long graphs, copies, blocking_copies;
} mockCuda = {.allowed_launches = -1};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Block blocks[MOST_BLOCKS];
static Stream streams[MOST_STREAMS];
static int stream_count;
static __thread intptr_t context; // The GPU's number, plus one.

static void unlock(int *unused) { pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)
#define GIVE(out, value) return *(out) = (value), 0

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

static Block *block_at(const char *address) {
  for (Block *it = blocks; it < blocks + MOST_BLOCKS; ++it)
    if (it->start && address >= it->start && address < it->start + it->size) return it;
  return NULL;
}

char *mockCudaBytes(char *address) {
  const Block *block = block_at(address);
  return block ? block->bytes + (address - block->start) : address;
}

// Returns 0 if the stream is then empty.
static int progress(Stream *stream) {
  for (; !mockCuda.fault && stream->first < stream->end; ++stream->first) {
    const Step step = stream->steps[stream->first % QUEUE];
    struct timespec now;
    switch (step.kind) {
    case WAIT:
      if (step.event->passed < step.size) return NOT_READY;
      break;
    case LAUNCH:
      if (mockCuda.allowed_launches == 0) return NOT_READY;
      if (mockCuda.allowed_launches > 0) --mockCuda.allowed_launches;
      break;
    case COPY: memmove(mockCudaBytes(step.to), mockCudaBytes(step.from), step.size); break;
    case SET: memset(mockCudaBytes(step.to), (intptr_t)step.from, step.size); break;
    case RECORD:
      clock_gettime(CLOCK_MONOTONIC, &now);
      step.event->passed = step.size, step.event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
    }
  }
  return mockCuda.fault;
}

static int add(Stream *stream, Step step) {
  LOCKED;
  assert(context == stream->gpu + 1 && stream->end - stream->first < QUEUE);
  if (step.event) step.size = step.event->recorded += step.kind == RECORD;
  stream->steps[stream->end++ % QUEUE] = step;
  mockCuda.fences += step.kind == RECORD, mockCuda.waits += step.kind == WAIT;
  mockCuda.launches += step.kind == LAUNCH;
  return mockCuda.fault;
}

static size_t free_memory(void) {
  size_t left = MEMORY - mockCuda.others_memory;
  for (Block *it = blocks; it < blocks + MOST_BLOCKS; ++it)
    if (it->start && it->kind == DEVICE && it->gpu == context - 1) left -= it->size;
  return left;
}

static int allocate(char **out, size_t size, int kind) {
  LOCKED;
  assert(context);
  if (kind == DEVICE && size > free_memory()) return OUT_OF_MEMORY;
  Block *block = blocks;
  while (block->start) assert(++block < blocks + MOST_BLOCKS);
  // As aligned as CUDA promises, and no more.
  char *bytes = (char *)mmap(0, size + 256, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 256;
  char *start = kind == DEVICE ? (char *)mmap(0, size + 256, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 256 : bytes;
  *block = (Block){start, bytes, size, kind, context - 1};
  GIVE(out, start);
}

int cuMemFree_v2(char *start) {
  LOCKED;
  Block *block = block_at(start);
  assert(block && block->start == start);
  munmap(block->bytes - 256, block->size + 256);
  block->start = NULL, ++mockCuda.frees;
  for (int i = 0; i < stream_count; ++i) mockCuda.frees_while_busy += streams[i].first != streams[i].end;
  return 0;
}

int cuInit(unsigned flags) { return setting("MOCK_CUDA_GPUS", 1) ? 0 : NO_DEVICE; }
int cuDriverGetVersion(int *out) { GIVE(out, setting("MOCK_CUDA_VERSION", 13000)); }
int cuGetErrorString(int status, const char **out) { GIVE(out, "the mock says so"); }
int cuDeviceGetCount(int *out) { GIVE(out, setting("MOCK_CUDA_GPUS", 1)); }
int cuDeviceGet(int *out, int ordinal) { GIVE(out, ordinal); }
int cuDeviceGetName(char *name, int room, int gpu) { return strcpy(name, gpu ? "Other" : "Mock"), 0; }
int cuDeviceTotalMem_v2(size_t *out, int gpu) { GIVE(out, MEMORY); }
int cuDeviceCanAccessPeer(int *out, int gpu, int owner) { GIVE(out, gpu < 2 && owner < 2); }
int cuDeviceGetAttribute(int *out, int key, int gpu) {
  GIVE(out, key == 4 ? 64 : key == 75 ? setting("MOCK_CUDA_CAPABILITY", 9) : key == 76 || key == 102 ? 0 : key == 97 ? 1 << 16 : 1);
}

int cuDevicePrimaryCtxRetain(intptr_t *out, int gpu) { GIVE((++mockCuda.contexts, out), gpu + 1); }
int cuCtxGetCurrent(intptr_t *out) { GIVE(out, context); }
int cuCtxSetCurrent(intptr_t new) { GIVE(&context, new); }
int cuCtxEnablePeerAccess(intptr_t owner, unsigned flags) { return ++mockCuda.peer_grants, 0; }

int cuMemGetInfo_v2(size_t *free, size_t *total) { GIVE(free, free_memory()); }
int cuMemAlloc_v2(char **out, size_t size) { return allocate(out, size, DEVICE); }
int cuMemAllocManaged(char **out, size_t size, unsigned flags) { return allocate(out, size, MANAGED); }
int cuMemHostAlloc(char **out, size_t size, unsigned flags) { return allocate(out, size, PINNED); }
int cuMemFreeHost(char *start) { return cuMemFree_v2(start); }
int cuPointerGetAttributes(unsigned count, const int *keys, int **outs, char *address) {
  LOCKED;
  if (mockCuda.fault) return mockCuda.fault;
  const Block *block = block_at(address);
  for (unsigned i = 0; block && i < count; ++i) *outs[i] = keys[i] == 9 ? block->gpu : block->kind == PINNED ? 1 : 2;
  return 0;
}

int cuMemcpyAsync(char *to, char *from, size_t size, Stream *on) {
  ++mockCuda.copies, mockCuda.blocking_copies += !block_at(to);
  return add(on, (Step){COPY, to, from, size});
}
int cuMemsetD8Async(char *to, unsigned char byte, size_t size, Stream *on) {
  return add(on, (Step){SET, to, (char *)(intptr_t)byte, size});
}
int cuStreamWriteValue32_v2(Stream *on, char *to, unsigned value, unsigned flags) {
  assert(block_at(to) && value < 256);
  return add(on, (Step){SET, to, (char *)(intptr_t)value, 1});
}
int cuMemcpy2DAsync_v2(const Copy2D *it, Stream *on) {
  for (size_t row = 0; row < it->height; ++row)
    cuMemcpyAsync(it->to.device + row * it->to.pitch, it->from.device + row * it->from.pitch, it->width, on);
  return 0;
}
int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
                   unsigned shared, Stream *on, void **arguments, void **extra) {
  assert(y <= 65535 && z <= 65535 && depth <= 64);
  mockCuda.groups += (long)x * y * z;
  return add(on, (Step){LAUNCH});
}

// A node is its number in its graph, from 1. An executable graph is a copy.
int cuGraphCreate(Graph **out, unsigned flags) { GIVE(out, calloc(1, sizeof(Graph))); }
int cuGraphAddKernelNode(long *out, Graph *graph, const long *earlier, size_t count, const Node *node) {
  assert(graph->count < QUEUE && (graph->count ? count == 1 && *earlier == graph->count : count == 0));
  graph->nodes[graph->count] = *node;
  GIVE(out, ++graph->count);
}
int cuGraphInstantiateWithFlags(Graph **out, Graph *graph, uint64_t flags) {
  if (setting("MOCK_CUDA_NO_GRAPHS", 0)) return OUT_OF_MEMORY;
  for (long i = 0; i < graph->count; ++i) ++graph->nodes[i].function->graph_nodes;
  GIVE((++mockCuda.graphs, out), memcpy(malloc(sizeof *graph), graph, sizeof *graph));
}
int cuGraphExecKernelNodeSetParams(Graph *graph, long number, const Node *node) {
  assert(graph->nodes[number - 1].function == node->function);
  GIVE(&graph->nodes[number - 1], *node);
}
int cuGraphDestroy(Graph *graph) { return free(graph), 0; }
int cuGraphExecDestroy(Graph *graph) {
  assert(context);
  for (long i = 0; i < graph->count; ++i) --graph->nodes[i].function->graph_nodes;
  return --mockCuda.graphs, free(graph), 0;
}
int cuGraphLaunch(Graph *graph, Stream *on) {
  // CUDA would make one stream wait for the other.
  assert(graph->count > 1 || !graph->last_stream || graph->last_stream == on);
  graph->last_stream = on;
  for (const Node *it = graph->nodes; it < graph->nodes + graph->count; ++it)
    cuLaunchKernel(it->function, it->grid[0], it->grid[1], it->grid[2], it->block[0], it->block[1], it->block[2], 0, on, 0, 0);
  return mockCuda.graph_launches += graph->count > 1, mockCuda.fault;
}

int cuStreamCreate(Stream **out, unsigned flags) {
  LOCKED;
  assert(context && stream_count < MOST_STREAMS);
  streams[stream_count].gpu = context - 1;
  GIVE(out, &streams[stream_count++]);
}
int cuStreamQuery(Stream *stream) {
  LOCKED;
  for (int i = 0; i < stream_count; ++i) progress(&streams[i]);
  return ++mockCuda.queries, progress(stream);
}
int cuEventCreate(Event **out, unsigned flags) { GIVE(out, calloc(1, sizeof(Event))); }
int cuEventRecord(Event *event, Stream *on) { return add(on, (Step){RECORD, .event = event}); }
int cuStreamWaitEvent(Stream *on, Event *event, unsigned flags) { return add(on, (Step){WAIT, .event = event}); }
int cuEventQuery(Event *event) {
  LOCKED;
  for (int i = 0; i < stream_count; ++i) progress(&streams[i]);
  return event->passed == event->recorded ? 0 : mockCuda.fault ? mockCuda.fault : NOT_READY;
}
int cuEventElapsedTime(float *out, Event *start, Event *end) {
  assert(start->passed == start->recorded && end->passed == end->recorded);
  GIVE(out, end->milliseconds - start->milliseconds);
}

#define BLOCKING(name, Type, query)                          \
  int name(Type *it) {                                   \
    int status;                                          \
    while ((status = query(it)) == NOT_READY) usleep(200); \
    return status;                                       \
  }
BLOCKING(cuStreamSynchronize, Stream, cuStreamQuery)
BLOCKING(cuEventSynchronize, Event, cuEventQuery)

int cuModuleLoadData(Module **out, const char *code) {
  assert(memcmp(code, "\177ELF", 4) == 0 && context);
  GIVE(out, calloc(1, sizeof(Module)));
}
int cuModuleUnload(Module *module) { return assert(!module->graph_nodes), free(module), 0; }
// A function is its module.
int cuModuleGetFunction(Module **out, Module *module, const char *name) { GIVE(out, module); }
int cuModuleGetGlobal_v2(char **out, size_t *size, intptr_t module, const char *name) { return allocate(out, 4096, DEVICE); }
int cuFuncGetAttribute(int *out, int key, intptr_t function) { GIVE(out, key == 0 ? 1024 : 0); }

#define ENDS(name, status) int name(void) { return status; }
ENDS(cuFuncSetAttribute, 0) ENDS(cuMemPrefetchAsync, 0)
// NVRTC asks any driver that is loaded for its cache.
ENDS(cuGetExportTable, 801)
ENDS(cuMemGetAllocationGranularity, 801) ENDS(cuMemAddressReserve, 801) ENDS(cuMemAddressFree, 801)
ENDS(cuMemCreate, 801) ENDS(cuMemRelease, 801) ENDS(cuMemMap, 801) ENDS(cuMemUnmap, 801) ENDS(cuMemSetAccess, 801)
