"""The loads and sums of march_flat.wgsl, whose chunks need not line up with the grid's rows."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Term(NamedTuple):
    sum: int
    is_first: bool
    weight: str
    points: str


@dataclass
class Plane:
    finished: int  # the sum that it completes, if not below 0
    loads: dict[str, int] = field(default_factory=dict)  # each with its offset, in chunks
    terms: list[Term] = field(default_factory=list)


@dataclass(frozen=True)
class Chunks:
    nx: int
    ny: int
    vector: int
    radius: int

    @property
    def row(self) -> int:
        return (self.nx + self.vector // 2) // self.vector

    @property
    def plane(self) -> int:
        return (self.nx * self.ny + self.vector // 2) // self.vector

    def interior(self, nz: int) -> int:
        """From the first that holds a point of the interior to the last."""
        margin = self.radius * (self.nx * self.ny + self.nx + 1)
        return (self.nx * self.ny * nz - 1 - margin) // self.vector - margin // self.vector + 1

    def planes(self, depth: int) -> list[Plane]:
        return [self._plane(z, depth) for z in range(-self.radius, depth + self.radius)]

    def _plane(self, z: int, depth: int) -> Plane:
        plane = Plane(finished=z - self.radius)
        row_skew = self.nx - self.row * self.vector
        plane_skew = self.nx * self.ny - self.plane * self.vector

        def points(y: int, shift: int) -> str:
            """Those that lie `shift` points on from a chunk of this plane."""
            lanes = []
            for x, lane in (divmod(shift + place, self.vector) for place in range(self.vector)):
                name = f"u_{z}_{y}_{x}".replace("-", "m")
                plane.loads[name] = z * self.plane + y * self.row + x
                lanes.append(f"{name}.{'xyzw'[lane]}")
            return f"Chunk({', '.join(lanes)})" if shift % self.vector else name

        for own in range(max(0, z - self.radius), min(depth, z + self.radius + 1)):
            if away := z - own:
                terms = {f"[{abs(away)}].z": points(0, away * plane_skew)}
            else:
                distances = range(1, self.radius + 1)
                terms = {"[0].x": points(0, 0)}
                terms |= {f"[{d}].x": f"({points(0, -d)} + {points(0, d)})" for d in distances}
                terms |= {
                    f"[{d}].y": f"({points(-d, -d * row_skew)} + {points(d, d * row_skew)})"
                    for d in distances
                }
            plane.terms += (Term(own, away == -self.radius, *term) for term in terms.items())
        return plane
