// A stencil over a grid whose rows are split between MPI ranks. Each rank sees one device, and
// writes halo rows into its neighbours' device memory. Rank 0 prints the grid, which is the same for
// any number of ranks. With an argument, each rank leaks a block.
#include "check.hpp"
#include "level_zero.hpp"

#include <mpi.h>

#include <vector>

constexpr int rows = 48, columns = 32, steps = 20;

static unsigned initial(int row, int column) { return (row * 31 + column) * 2654435761u; }

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const auto devices = sycl::device::get_devices();
  CHECK_EQ(rows % ranks, 0);
  CHECK_EQ(devices.size(), 1);
  sycl::queue q{devices[0], sycl::property::queue::in_order{}};

  // The rank's rows lie between two halo rows. The grid wraps around in both directions.
  const int own = rows / ranks, above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
  unsigned *now = sycl::malloc_device<unsigned>((own + 2) * columns, q);
  unsigned *next = sycl::malloc_device<unsigned>((own + 2) * columns, q);
  const auto context = sycl::get_native<sycl::backend::ext_oneapi_level_zero>(q.get_context());
  const auto device = sycl::get_native<sycl::backend::ext_oneapi_level_zero>(q.get_device());
  std::vector<void *> inboxes(ranks);
  std::vector<IpcHandle> handles(ranks);
  CHECK_EQ(zeMemAllocDevice(context, {}, columns * sizeof(unsigned), 4, device, &inboxes[rank]), 0);
  CHECK_EQ(zeMemGetIpcHandle(context, inboxes[rank], &handles[rank]), 0);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, handles.data(), sizeof(IpcHandle), MPI_BYTE, MPI_COMM_WORLD);
  for (int other = 0; other < ranks; ++other)
    if (other != rank) CHECK_EQ(zeMemOpenIpcHandle(context, device, handles[other], 0, &inboxes[other]), 0);
  const sycl::range<2> part(own, columns);
  q.parallel_for(part, [=](sycl::id<2> at) {
    now[(at[0] + 1) * columns + at[1]] = initial(rank * own + at[0], at[1]);
  });

  auto pass_row = [&](int row, int to, int halo) {
    q.memcpy(inboxes[to], now + row * columns, columns * sizeof(unsigned)).wait();
    MPI_Barrier(MPI_COMM_WORLD);
    q.memcpy(now + halo * columns, inboxes[rank], columns * sizeof(unsigned)).wait();
    MPI_Barrier(MPI_COMM_WORLD);
  };
  for (int step = 0; step < steps; ++step) {
    pass_row(1, above, own + 1);
    pass_row(own, below, 0);
    q.parallel_for(part, [=](sycl::id<2> at) {
      const unsigned *row = now + (at[0] + 1) * columns;
      const int x = at[1], left = (x + columns - 1) % columns, right = (x + 1) % columns;
      next[(at[0] + 1) * columns + x] =
          row[x] + 2 * row[left] + 3 * row[right] + 5 * row[x - columns] + 8 * row[x + columns];
    });
    std::swap(now, next);
  }

  std::vector<unsigned> mine(own * columns), grid(rows * columns);
  q.copy(now + columns, mine.data(), mine.size()).wait();
  MPI_Gather(mine.data(), mine.size(), MPI_UNSIGNED, grid.data(), mine.size(), MPI_UNSIGNED, 0, MPI_COMM_WORLD);
  for (int other = 0; other < ranks; ++other)
    if (other != rank) CHECK_EQ(zeMemCloseIpcHandle(context, inboxes[other]), 0);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_EQ(zeMemPutIpcHandle(context, handles[rank]), 0);
  CHECK_EQ(zeMemFree(context, inboxes[rank]), 0);
  sycl::free(now, q);
  if (count == 1) sycl::free(next, q);

  // One rank prints, since a launcher may mix the lines of several.
  char name[256] = {};
  const auto uuid = q.get_device().get_info<sycl::ext::intel::info::device::uuid>();
  int length = std::snprintf(name, 200, "%s, device ",
                             q.get_device().get_platform().get_info<sycl::info::platform::name>().c_str());
  for (unsigned char byte : uuid) length += std::snprintf(name + length, 3, "%02x", byte);
  std::vector<char> names(ranks * sizeof name);
  MPI_Gather(name, sizeof name, MPI_CHAR, names.data(), sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    for (int i = 0; i < ranks; ++i) std::printf("rank: %s\n", &names[i * sizeof name]);
    std::printf("grid:");
    for (unsigned value : grid) std::printf(" %u", value);
    std::printf("\n");
    passed(q);
  }
  MPI_Finalize();
}
