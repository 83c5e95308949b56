package present

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// Chart is a small line or bar chart, which the "chart" template draws as SVG.
type Chart struct {
	Title, XLabel string
	Series        []Series
	// Categories makes it a bar chart, with a bar in each category for each series.
	Categories []string
	// Top is the top of the vertical axis. At 0 it fits the data.
	Top float64
}

// Series is one line, or one bar in each category.
type Series struct {
	Name string
	// X is not used by a bar chart.
	X, Y []float64
}

// The area inside a chart's axes, in a view box of 420 by 260.
const chartLeft, chartWidth, chartBottom, chartHeight = 44.0, 364.0, 200.0, 190.0

// maxDots is the most points of a line that are each marked.
const maxDots = 20

// Mark is a tick's label, a bar or a dot.
type Mark struct {
	X, Y, Width, Height float64
	Text                string
	Series              int
}

// Drawing is a chart in the coordinates of its view box.
type Drawing struct {
	XTicks, YTicks, Bars []Mark
	// Dots marks the points of the lines that have few. A line of one point would not show otherwise.
	Dots  []Mark
	Lines []string
}

// tickLabel writes 40000 as 40k, which fits beside the axis.
func tickLabel(v float64) string {
	if v < 1000 {
		return fmt.Sprintf("%.4g", v)
	}
	value, prefix := humanize.ComputeSI(v)
	return fmt.Sprintf("%.4g%s", value, prefix)
}

// Draw lays the chart out.
func (c Chart) Draw() (d Drawing) {
	top, right := c.Top, 1.0
	for _, s := range c.Series {
		for i := range s.Y {
			if c.Top == 0 {
				top = max(top, s.Y[i])
			}
			if s.X != nil {
				right = max(right, s.X[i])
			}
		}
	}
	step := func(span float64) float64 { // 1, 2 or 5 times a power of ten, for about five ticks
		unit := math.Pow(10, math.Floor(math.Log10(span/5)))
		for _, factor := range []float64{1, 2, 5} {
			if span/(unit*factor) <= 6 {
				return unit * factor
			}
		}
		return 10 * unit
	}
	top = cmp.Or(top, 1)
	up := step(top)
	top = max(up, math.Ceil(top/up-1e-9)*up)
	y := func(v float64) float64 { return chartBottom - v/top*chartHeight }
	for v := 0.0; v <= top+up/2; v += up {
		d.YTicks = append(d.YTicks, Mark{Y: y(v), Text: tickLabel(v)})
	}
	for v, across := 0.0, step(right); v <= right+1e-9 && c.Categories == nil; v += across {
		d.XTicks = append(d.XTicks, Mark{X: chartLeft + v/right*chartWidth, Text: fmt.Sprintf("%.4g", v)})
	}
	slot := chartWidth / float64(max(1, len(c.Categories)))
	for i, name := range c.Categories {
		if i%(1+len(c.Categories)/13) == 0 {
			d.XTicks = append(d.XTicks, Mark{X: chartLeft + (float64(i)+0.5)*slot, Text: name})
		}
	}
	for n, s := range c.Series {
		var points strings.Builder
		for i, v := range s.Y {
			if c.Categories == nil {
				x := chartLeft + s.X[i]/right*chartWidth
				fmt.Fprintf(&points, "%.1f,%.1f ", x, y(v))
				if len(s.Y) <= maxDots {
					d.Dots = append(d.Dots, Mark{X: x, Y: y(v), Text: fmt.Sprintf("%s: %.3g at %.3g", s.Name, v, s.X[i]), Series: n})
				}
				continue
			}
			width := min(0.8*slot/float64(len(c.Series)), 40)
			left := chartLeft + (float64(i)+0.5)*slot + (float64(n)-float64(len(c.Series))/2)*width
			d.Bars = append(d.Bars, Mark{left, y(v), width, chartBottom - y(v), fmt.Sprintf("%s, %s: %s", c.Categories[i], s.Name, humanize.CommafWithDigits(v, 3)), n})
		}
		d.Lines = append(d.Lines, points.String())
	}
	return d
}
