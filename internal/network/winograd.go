package network

import (
	"math"

	. "github.com/gomlx/gomlx/core/graph"
)

// A tiling is Winograd's F(m, 3), which filters m values by 3 taps with m+2 products.
// It is given by the points, besides infinity, at which it evaluates polynomials.
type tiling []float64

var (
	tilesOf2 = tiling{0, 1, -1}
	tilesOf4 = tiling{0, 2. / 3, -2. / 3, 3. / 2, -3. / 2} // with half the rounding error of the usual ±1 and ±2
)

// evaluation takes some coefficients of a polynomial to its values.
func (t tiling) evaluation(coefficients int) (rows [][]float64) {
	for range len(t) + 1 {
		rows = append(rows, make([]float64, coefficients))
	}
	for i, point := range t {
		for power := range coefficients {
			rows[i][power] = math.Pow(point, float64(power))
		}
	}
	rows[len(t)][coefficients-1] = 1
	return rows
}

// interpolation holds, for each point, the polynomial that is 1 there and 0 at the others.
func (t tiling) interpolation() (rows [][]float64) {
	for i := range len(t) + 1 {
		row := make([]float64, len(t)+1)
		row[0] = 1
		for j, root := range t {
			if j == i {
				continue
			}
			lower := 0.0
			for power, c := range row {
				if row[power], lower = lower-root*c, c; i < len(t) {
					row[power] /= t[i] - root
				}
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// bothWays returns the matrix that applies m down and across a flattened tile: its Kronecker square.
func bothWays(g *Graph, m [][]float64) *Node {
	var square [][]float32
	for _, down := range m {
		for _, across := range m {
			var row []float32
			for _, a := range down {
				for _, b := range across {
					row = append(row, float32(a*b))
				}
			}
			square = append(square, row)
		}
	}
	return Const(g, square)
}

// winograd is a 3×3 convolution of a square image with "same" padding, as matrix products that need as little as a quarter of its multiplications.
func (s Scope) winograd(x *Node) convolution {
	b, side, _, in := dims4(x)
	t := tilesOf4
	if b*side*side < in/4 { // too few pixels to pay for reading a kernel of four times the size
		t = tilesOf2
	}
	m, n := len(t)-1, len(t)+1
	across := (side + m - 1) / m
	tiles := b * across * across
	arrange := func(kernel *Node) *Node {
		transform := bothWays(kernel.Graph(), t.evaluation(3))
		return Reshape(s.product(transform, Transpose(Reshape(kernel, -1, 9), 0, 1)), n*n, -1, in)
	}
	return convolution{arrange, func(kernel *Node) *Node {
		g, out := x.Graph(), dim(kernel, 1)
		y := gatherPixels(x, n*n*tiles, func(i int) (sample, row, column int) {
			point, tile := i/tiles, i%tiles
			return tile / (across * across), tile/across%across*m + point/n - 1, tile%across*m + point%n - 1
		})
		y = Reshape(s.product(bothWays(g, t.interpolation()), Reshape(y, n*n, tiles*in)), n*n, tiles, in)
		y = s.product(Transpose(bothWays(g, t.evaluation(m)), 0, 1), Reshape(s.pointwise(y, kernel), n*n, tiles*out))
		index := make([]int32, b*side*side)
		for i := range index {
			sample, row, column := i/(side*side), i/side%side, i%side
			index[i] = int32((row%m*m+column%m)*tiles + (sample*across+row/m)*across + column/m)
		}
		return Reshape(gatherRows(Reshape(y, m*m*tiles, out), index), b, side, side, out)
	}}
}

// These two state their gradients, as GoMLX's own would transpose the large operand twice.

// product multiplies a small constant matrix by x.
func (s Scope) product(matrix, x *Node) *Node {
	g := s.gradients()
	return g.of(MatMul(matrix, g.at(x, func(v *Node) *Node { return MatMul(Transpose(matrix, 0, 1), v) })))
}

// pointwise multiplies [points, tiles, in] by [points, out, in].
func (s Scope) pointwise(x, kernel *Node) *Node {
	g := s.gradients()
	return g.of(Einsum("pti,poi->pto",
		g.at(x, func(v *Node) *Node { return Einsum("pto,poi->pti", v, kernel) }),
		g.at(kernel, func(v *Node) *Node { return Einsum("pot,pti->poi", Transpose(v, 1, 2), x) })))
}
