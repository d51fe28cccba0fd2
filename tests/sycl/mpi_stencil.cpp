// A stencil over a grid whose rows are split between MPI ranks. Each rank computes on a device of
// its own and swaps halo rows with its neighbours. Rank 0 prints the grid, which is the same for
// any number of ranks.
#include "check.hpp"

#include <mpi.h>

#include <vector>

constexpr int rows = 48, columns = 32, steps = 60;

static unsigned initial(int row, int column) { return (row * 31 + column) * 2654435761u; }

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const auto devices = sycl::device::get_devices();
  CHECK_EQ(rows % ranks, 0);
  CHECK_EQ(int(devices.size()) >= ranks, true);
  sycl::queue q{devices[rank], sycl::property::queue::in_order{}};

  // The rank's rows lie between two halo rows. The grid wraps around in both directions.
  const int own = rows / ranks, above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
  unsigned *now = sycl::malloc_device<unsigned>((own + 2) * columns, q);
  unsigned *next = sycl::malloc_device<unsigned>((own + 2) * columns, q);
  unsigned *out = sycl::malloc_host<unsigned>(2 * columns, q), *in = out + columns;
  const sycl::range<2> part(own, columns);
  q.parallel_for(part, [=](sycl::id<2> at) {
    now[(at[0] + 1) * columns + at[1]] = initial(rank * own + at[0], at[1]);
  });

  auto pass_row = [&](int row, int to, int halo, int from) {
    q.copy(now + row * columns, out, columns).wait();
    MPI_Sendrecv(out, columns, MPI_UNSIGNED, to, 0, in, columns, MPI_UNSIGNED, from, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    q.copy(in, now + halo * columns, columns);
  };
  for (int step = 0; step < steps; ++step) {
    pass_row(1, above, own + 1, below);
    pass_row(own, below, 0, above);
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
  for (unsigned *block : {now, next, out}) sycl::free(block, q);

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
