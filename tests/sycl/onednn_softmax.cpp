// oneDNN's softmax, launched by a function that returns at once, so that the primitive, the stream
// and the memory object die before the work ends. It needs oneDNN and a CPU-type device.
#include "check.hpp"

#include <oneapi/dnnl/dnnl_sycl.hpp>

#include <cmath>
#include <future>

constexpr int rows = 3, columns = 1000, size = rows * columns;

// oneDNN 3.5 itself reads a `memory` until its primitive ends, so there the caller keeps that.
constexpr bool keeps_memory = DNNL_VERSION_MAJOR == 3 && DNNL_VERSION_MINOR < 9;

sycl::event softmax(const dnnl::engine &engine, sycl::queue &q, const dnnl::memory &data) {
  const dnnl::softmax_forward::primitive_desc plan{engine, dnnl::prop_kind::forward_inference,
                                                   dnnl::algorithm::softmax_accurate,
                                                   data.get_desc(), data.get_desc(), 1};
  return dnnl::sycl_interop::execute(dnnl::softmax_forward{plan},
                                     dnnl::sycl_interop::make_stream(engine, q),
                                     {{DNNL_ARG_SRC, data}, {DNNL_ARG_DST, data}});
}

int main() {
  sycl::queue q{sycl::property::queue::in_order{}};
  const auto engine = dnnl::sycl_interop::make_engine(q.get_device(), q.get_context());
  const dnnl::memory::desc layout{{rows, columns}, dnnl::memory::data_type::f32,
                                  dnnl::memory::format_tag::nc};
  const int calls = 20;
  auto input = [](int i) { return (i % 17) / 8.0f; };
  float *data = sycl::malloc_shared<float>(calls * size, q);
  std::vector<dnnl::memory> memories;
  std::vector<sycl::event> pending;
  // Nothing in the queue runs until every call has returned.
  std::promise<void> may_start;
  q.submit([&](sycl::handler &h) { h.host_task([opened = may_start.get_future().share()] { opened.wait(); }); });
  for (int call = 0; call < calls; ++call) {
    q.parallel_for(size, [=](sycl::id<1> i) {
      data[call * size + i] = input(call * size + i) + dawdle(2 * i[0], 2'000);
    });
    const auto memory = dnnl::sycl_interop::make_memory(
        layout, engine, dnnl::sycl_interop::memory_kind::usm, data + call * size);
    pending.push_back(softmax(engine, q, memory));
    if (keeps_memory) memories.push_back(memory);
  }
  CHECK_EQ(pending.front().get_info<sycl::info::event::command_execution_status>() ==
               sycl::info::event_command_status::complete,
           false);
  may_start.set_value();
  sycl::event::wait_and_throw(pending);

  for (int start = 0; start < calls * size; start += columns) {
    double total = 0;
    for (int i = start; i < start + columns; ++i) total += std::exp(input(i));
    for (int i = start; i < start + columns; ++i)
      CHECK_EQ(std::round(data[i] * total / std::exp(input(i)) * 1000), 1000);
  }
  sycl::free(data, q);
  std::printf("oneDNN %d.%d: memory %s\n", dnnl::version()->major, dnnl::version()->minor,
              keeps_memory ? "is kept" : "dies early");
  passed(q);
}
