package intake

import (
	"path"
	"slices"
)

// packageMarks are patterns for the members that a kind of package must have, and a plain zip does not.
var packageMarks = []string{
	"AndroidManifest.xml",               // APK, AAR
	"base/manifest/AndroidManifest.xml", // Android app bundle
	"META-INF/MANIFEST.MF",              // JAR, WAR, EAR
	`\[Content_Types\].xml`,             // Office Open XML, APPX, MSIX, NuGet, VSIX, XPS
	"META-INF/manifest.xml",             // OpenDocument
	"META-INF/container.xml",            // EPUB
	"META-INF/mozilla.rsa",              // Firefox extension
	"Payload/*.app/Info.plist",          // iOS app
	"*.dist-info/WHEEL",                 // Python wheel
	"EGG-INFO/PKG-INFO",                 // Python egg
}

// marksPackage reports whether a member of this name makes its zip a package.
func marksPackage(name string) bool {
	return slices.ContainsFunc(packageMarks, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the patterns are well formed
		return matched
	})
}
