// Splits of a handle.
#include "bindings.hpp"

#include <span>
#include <variant>
#include <vector>

namespace smlease::python {
namespace {

using namespace nb::literals;

struct PyParts {
  detail::Grid grid;
  nb::list handles;
};

// Of a C-contiguous whole: every axis is either one element thick, or has only uncut axes after it.
bool is_contiguous(std::span<const std::size_t> whole, std::span<const Range> part) {
  bool thick = false;
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    if (thick && part[axis].count != whole[axis]) return false;
    thick |= part[axis].count > 1;
  }
  return true;
}

PyParts split_handle(nb::pointer_and_handle<PyHandle> self, const nb::args& given) {
  std::vector<Cut> cuts;
  for (const nb::handle cut : given) {
    if (!cut.is_none() && !nb::isinstance<Cut>(cut))
      throw nb::type_error("a cut is blocks(), tiles(), lengths() or None");
    cuts.push_back(cut.is_none() ? Cut() : nb::cast<Cut>(cut));
  }
  const Array<std::byte> whole(self.p->open()->data());
  PyParts parts{{whole.lengths(), cuts}, {}};
  const auto all =
      detail::make_parts(whole, parts.grid, [&](std::span<const Range> ranges) { return whole.part(ranges); });
  const auto handles = own(std::vector<Handle>(all.begin(), all.end()));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const bool contiguous = self.p->contiguous && is_contiguous(whole.extents(), parts.grid.ranges_of(i));
    parts.handles.append(PyHandle{{handles, &(*handles)[i]}, self.p->kind, contiguous, nb::borrow(self.h)});
  }
  if (!self.p->parts) self.p->parts = nb::module_::import_("weakref").attr("WeakSet")();
  self.p->parts.attr("update")(parts.handles);
  return parts;
}

nb::typed<nb::object, PyHandle> part_at(const PyParts& parts,
                                        const std::variant<int, std::vector<std::size_t>>& index) {
  const auto* number = std::get_if<int>(&index);
  return nb::handle(
      parts.handles)[number != nullptr ? nb::int_(*number) : nb::int_(parts.grid.number_of(std::get<1>(index)))];
}

nb::list ranges_along(const PyParts& parts, std::size_t axis) {
  nb::list slices;
  for (const Range& range : parts.grid.along(axis)) slices.append(nb::slice(range.first, range.end()));
  return slices;
}

}  // namespace

void bind_parts(nb::module_& module) {
  nb::class_<Cut>(module, "Cut", "How to divide one axis.")
      .def("halo", &Cut::halo, "width"_a, "Extends each range on both sides. Such parts can only be read.");
  module.def("blocks", blocks, "count"_a, "That many ranges, whose lengths differ by at most one.");
  module.def("tiles", tiles, "length"_a, "Ranges of that length, but for the last.");
  module.def("lengths", lengths, "chosen"_a, "Ranges of these lengths, which add up to that of the axis.");

  nb::class_<PyParts>(module, "Parts", "The parts of one split. Each is a handle like any other.")
      .def("__len__", [](const PyParts& self) { return self.grid.size(); })
      .def("__iter__", [](const PyParts& self) -> nb::typed<nb::iterator, PyHandle> { return nb::iter(self.handles); })
      .def("__getitem__", part_at, "By number, with the first axis running fastest, or by position along each axis.")
      .def("ranges", ranges_along, "axis"_a = 0, "The slices of the whole that the parts along an axis have.");
  module.def("split", split_handle, "handle"_a, "cuts"_a,
             "Divides a handle by one cut for each axis, or None. Closing the handle closes its parts.");
}

}  // namespace smlease::python
