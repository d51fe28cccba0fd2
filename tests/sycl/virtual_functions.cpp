// One kernel constructs objects, and another calls their virtual functions.
#include "cases.hpp"

namespace ext = sycl::ext::oneapi::experimental;
#define CALLABLE SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(ext::indirectly_callable)

struct Shape {
  int side = 3;
  CALLABLE virtual int area(int scale) { return scale; }
  CALLABLE virtual void grow() {}
};
struct Square : Shape {
  CALLABLE int area(int scale) override { return side * side * scale; }
  CALLABLE void grow() override { side += 1; }
};
struct Strip : Shape {
  CALLABLE int area(int scale) override { return side * scale; }
};

struct Measure {
  Shape *shapes;
  int *areas;
  void operator()(sycl::id<1> i) const { shapes[i].grow(), areas[i] = shapes[i].area(i); }
  auto get(ext::properties_tag) const { return ext::properties{ext::assume_indirect_calls}; }
};

CASE(each_work_item_calls_its_own_override) {
  CHECK(q.get_device().has(sycl::aspect::ext_oneapi_virtual_functions));
  Usm<Shape> shapes{q, 96};
  Usm<int> areas{q, 96};
  q.parallel_for(96, [at = shapes.p](sycl::id<1> i) {
     if (i % 3 == 0) new (at + i) Shape;
     if (i % 3 == 1) new (at + i) Square;
     if (i % 3 == 2) new (at + i) Strip;
   }).wait();
  q.parallel_for(sycl::range<1>{96}, Measure{shapes.p, areas.p}).wait();
  CHECK_EACH(areas, 96, (i % 3 == 0 ? 1 : i % 3 == 1 ? 16 : 3) * i);
}
