// Programs: compiling and linking, specialisation constants, the device library, and printing.
#include "cases.hpp"

#include <complex>

namespace ext = sycl::ext::oneapi::experimental;
using sycl::bundle_state;

template <class Name> auto input_bundle(const sycl::queue &q) {
  return sycl::get_kernel_bundle<bundle_state::input>(q.get_context(), {q.get_device()},
                                                      {sycl::get_kernel_id<Name>()});
}

CASE(one_kernel) {
  Usm values{q, 100};
  q.parallel_for(100, [p = values.p](sycl::id<1> i) { p[i] = i[0] * i[0]; }).wait();
  CHECK_EACH(values, 100, i * i);
}

class First;
class Second;

CASE(objects_are_compiled_and_linked) {
  const auto linked = sycl::link({sycl::compile(input_bundle<First>(q)),
                                  sycl::compile(input_bundle<Second>(q))});
  CHECK(linked.has_kernel<First>() && linked.has_kernel<Second>());
  Usm value{q, 1};
  auto first = q.submit([&](sycl::handler &h) {
    h.use_kernel_bundle(linked);
    h.single_task<First>([p = value.p] { *p = 6; });
  });
  q.submit([&](sycl::handler &h) {
    h.depends_on(first);
    h.use_kernel_bundle(linked);
    h.single_task<Second>([p = value.p] { *p *= 7; });
  });
  CHECK_EQ(value.read()[0], 42);
}

struct Mixed {
  char tiny;
  float real;
  long wide;
};
constexpr sycl::specialization_id<int> whole{11};
constexpr sycl::specialization_id<bool> flag{false};
constexpr sycl::specialization_id<Mixed> mixed{Mixed{1, 2.0f, 3}};

struct ReadConstants {
  long *out;
  void operator()(sycl::kernel_handler kernel) const {
    const Mixed parts = kernel.get_specialization_constant<mixed>();
    out[0] = kernel.get_specialization_constant<whole>();
    out[1] = kernel.get_specialization_constant<flag>();
    out[2] = parts.tiny + long(parts.real) + parts.wide;
  }
};

CASE(specialisation_constants_set_on_a_launch) {
  Usm<long> out{q, 3};
  for (int value : {5, -9, 5}) {
    q.submit([&](sycl::handler &h) {
       h.set_specialization_constant<whole>(value);
       h.set_specialization_constant<flag>(value > 0);
       h.single_task<ReadConstants>(ReadConstants{out.p});
     }).wait();
    CHECK(out[0] == value && out[1] == (value > 0) && out[2] == 6);
  }
}

CASE(specialisation_constants_set_on_a_bundle) {
  auto input = input_bundle<ReadConstants>(q);
  CHECK(input.native_specialization_constant());
  input.set_specialization_constant<mixed>({10, 200.0f, 1L << 40});
  for (const auto &bundle : {sycl::build(input), sycl::link(sycl::compile(input))}) {
    Usm<long> out{q, 3};
    q.submit([&](sycl::handler &h) {
       h.use_kernel_bundle(bundle);
       h.single_task<ReadConstants>(ReadConstants{out.p});
     }).wait();
    CHECK(out[0] == 11 && out[1] == 0 && out[2] == (1L << 40) + 210);
  }
}

CASE(functions_of_the_device_library) {
  Usm<float> values{q, 2};
  values[0] = 3, values[1] = 4;
  q.single_task([p = values.p] {
     p[0] = std::abs(std::complex<float>{p[0], p[1]});
     p[1] = std::ldexp(p[1], 3);
   }).wait();
  CHECK(std::abs(values[0] - 5) < 1e-5 && values[1] == 32);
}

// The runner looks for what these two print.
CASE(kernel_printf) {
  const int whole = 42;
  q.single_task([=] { ext::printf("printf says %d and %s\n", whole, "more"); }).wait();
}

CASE(kernel_stream) {
  q.submit([](sycl::handler &h) {
     sycl::stream out{1024, 128, h};
     h.single_task([=] { out << "stream says " << 42 << " and " << 2.5f << sycl::endl; });
   }).wait();
}
