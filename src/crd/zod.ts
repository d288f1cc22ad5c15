/*! Built, this file holds a copy of zod: MIT License, Copyright (c) 2025 Colin McDonnell. See zod's LICENSE file. */

// Loading zod's hundred modules takes a third of a short command's time, so `npm run build` bundles them into this one.
export * as z from './zod-parts.ts';
